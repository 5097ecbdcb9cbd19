"""A VQ-VAE (van den Oord et al., 2017), made from `ladle fork autoencoder/fashion_mnist`.

Each 4 x 4 patch of an image becomes one token of a learnt codebook. `ladle embed` gives an image's tokens, and
`ladle decode` turns tokens into images.
"""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle import AutoencoderModule, Batch, Losses, Reconstructor, Spec

PATCH = 4


def block(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU())


class VqNet(Reconstructor):
    def __init__(self, spec: Spec, section: Mapping[str, int]) -> None:
        super().__init__(spec)
        channels, height, breadth = spec.shape
        if height % PATCH or breadth % PATCH:
            raise ValueError(f"The sides of the images must be multiples of {PATCH}. Set data.size.")
        width, size = section["width"], section["token_size"]
        self.grid = height // PATCH, breadth // PATCH
        self.code_size = self.grid[0] * self.grid[1]
        self.encoder = nn.Sequential(
            block(nn.Conv2d(channels, width, 4, 2, 1)),
            block(nn.Conv2d(width, 2 * width, 4, 2, 1)),
            block(nn.Conv2d(2 * width, 2 * width, 3, 1, 1)),
            nn.Conv2d(2 * width, size, 1),
        )
        self.codebook = nn.Embedding(section["tokens"], size)
        self.decoder = nn.Sequential(
            block(nn.Conv2d(size, 2 * width, 3, 1, 1)),
            block(nn.Conv2d(2 * width, 2 * width, 3, 1, 1)),
            block(nn.ConvTranspose2d(2 * width, width, 4, 2, 1)),
            nn.ConvTranspose2d(width, channels, 4, 2, 1),
        )

    @property
    def entries(self) -> Tensor:
        """The codebook's vectors. They and the encoder's have length 1, which keeps most tokens in use."""
        return F.normalize(self.codebook.weight, dim=-1)

    def encode(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Return each patch's vector, and the token whose entry is nearest to it."""
        vectors = F.normalize(self.encoder(batch).float().flatten(2).mT, dim=-1)
        return vectors, (vectors @ self.entries.T).argmax(dim=-1)

    def logits(self, vectors: Tensor) -> Tensor:
        return self.decoder(vectors.mT.unflatten(2, self.grid))

    def run(self, batch: Tensor, draw: bool = False) -> tuple[Tensor, dict[str, Tensor]]:
        vectors, tokens = self.encode(batch)
        entries = F.embedding(tokens, self.entries)
        terms = {
            "codebook": (entries - vectors.detach()).square().mean(dim=(1, 2)),
            "commitment": (vectors - entries.detach()).square().mean(dim=(1, 2)),
        }
        straight_through = vectors + (entries - vectors).detach()
        return self.logits(straight_through), terms

    def embed(self, batch: Tensor) -> Tensor:
        return self.encode(batch)[1].float()

    def decode(self, codes: Tensor, targets: Tensor | None = None) -> Tensor:
        tokens = codes.round().long().clamp(0, self.codebook.num_embeddings - 1)
        return self.finish(self.logits(F.embedding(tokens, self.entries)))


class VqVae(AutoencoderModule):
    build_net = VqNet

    def __init__(self, *args: object, commitment: float = 0.25, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)
        self.commitment = commitment

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        return self.update(self.losses, batch)

    def losses(self, batch: Batch) -> Losses:
        images = self.augmented(batch["input"])
        logits, terms = self.net.run(images)
        losses = {name: values.mean() for name, values in terms.items()}
        losses["reconstruction"] = F.mse_loss(torch.sigmoid(logits.float()), images)
        loss = losses["reconstruction"] + losses["codebook"] + self.commitment * losses["commitment"]
        return {"loss": loss, **losses}
