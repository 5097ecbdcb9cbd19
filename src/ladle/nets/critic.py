"""A critic that gives a verdict on each patch of an image."""

import math
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from ladle.data import Codec
from ladle.errors import LadleError
from ladle.nets.encoders.backbone import credit_of, first_stages
from ladle.nets.layers import SLOPE, Normalize, evaluating, image_shape

PATCHES = 4  # Along the longer side, roughly.


class PatchHead(nn.Module):
    """From a map to logits. A class is allowed for by projection (Miyato and Koyama, 2018)."""

    def __init__(self, shape: torch.Size, width: int, classes: int) -> None:
        super().__init__()
        channels, *size = shape
        layers = [nn.Conv2d(channels, width, 1), nn.LeakyReLU(SLOPE, inplace=True)]
        for _ in range(min(round(math.log2(max(size) / PATCHES)), int(math.log2(min(size))))):
            layers += [nn.Conv2d(width, width, 4, 2, 1), nn.LeakyReLU(SLOPE, inplace=True)]
        self.down, self.head = nn.Sequential(*layers), nn.Conv2d(width, 1, 1)
        self.labels = nn.Embedding(classes, width) if classes else None
        if self.labels is not None:
            nn.init.zeros_(self.labels.weight)

    def forward(self, maps: Tensor, targets: Tensor | None) -> Tensor:
        """With no targets, each image is taken to be of the class that suits it best."""
        features = self.down(maps)
        logits = self.head(features).flatten(1)
        if self.labels is None:
            return logits
        if targets is None:
            return logits + (features.mean(dim=(2, 3)) @ self.labels.weight.T).amax(dim=1, keepdim=True)
        return logits + (self.labels(targets)[..., None] * features.flatten(2)).sum(dim=1)


class PatchCritic(nn.Module):
    """It works on the first stages of a frozen conv net (Sauer et al., 2021), or with no `backbone` on pixels.

    A pretrained net already knows edges and textures, so the critic is of use from the first steps.
    """

    def __init__(self, codec: Codec, backbone: str | None, width: int, classes: int, spectral: bool) -> None:
        super().__init__()
        channels, *_ = image_shape(codec, "A critic of patches")
        self.name, self.backbone, self.normalize = backbone, None, Normalize(codec)
        if backbone is not None:
            if channels not in (1, 3):
                raise LadleError(f"net.critic takes grey or colour images, not {channels} channels. Set it to null.")
            self.backbone, mean, std = first_stages(backbone, pretrained=False)
            self.backbone.requires_grad_(False).eval()
            self.normalize = Normalize(codec, mean, std)
        with torch.no_grad(), evaluating(self):
            shapes = [maps.shape[1:] for maps in self.maps(torch.zeros(1, *codec.shape))]
        self.heads = nn.ModuleList(PatchHead(shape, width, classes) for shape in shapes)
        for layer in list(self.heads.modules()):
            if spectral and isinstance(layer, nn.Conv2d):
                spectral_norm(layer)

    def load_pretrained(self) -> None:
        """For training. A saved model brings these weights with it."""
        if self.name is not None and self.backbone is not None:
            self.backbone.load_state_dict(first_stages(self.name, pretrained=True)[0].state_dict())
            self.credit = credit_of(self.backbone)

    def maps(self, batch: Tensor) -> list[Tensor]:
        batch = self.normalize(batch)
        return [batch] if self.backbone is None else self.backbone(batch)

    def forward(self, batch: Tensor, targets: Tensor | None) -> Tensor:
        return torch.cat(
            [head(maps, targets) for head, maps in zip(self.heads, self.maps(batch), strict=True)], 1
        ).float()

    def score(self, batch: Tensor) -> Tensor:
        """How unreal an image looks."""
        return -self(batch, None).mean(dim=1)

    def embed(self, batch: Tensor) -> Tensor:
        pairs = zip(self.heads, self.maps(batch), strict=True)
        return torch.cat([head.get_submodule("down")(maps).mean(dim=(2, 3)) for head, maps in pairs], dim=1)

    def train(self, mode: bool = True) -> Self:
        """The backbone keeps its batch-norm statistics."""
        self.training = mode
        for part in self.children():
            part.train(mode and part is not self.backbone)
        return self
