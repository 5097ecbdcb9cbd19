"""A generator, and a projection discriminator."""

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from ladle.data import Codec, Spec
from ladle.nets import GenerativeNet
from ladle.nets.halves import Halves, read_halves
from ladle.settings import Count, Section, check, defaults

LABEL_SIZE = 32


class Generator(nn.Module):
    def __init__(self, codec: Codec, halves: Halves, code_size: int, classes: int) -> None:
        super().__init__()
        self.labels = nn.Embedding(classes, LABEL_SIZE) if classes else None
        self.up = halves.up(codec, code_size + (LABEL_SIZE if classes else 0))

    def forward(self, codes: Tensor, targets: Tensor | None = None) -> Tensor:
        return self.up(codes if self.labels is None else torch.cat([codes, self.labels(targets)], dim=1))


class Discriminator(nn.Module):
    """It has no batch norm, which would let items see each other and so void a gradient penalty."""

    def __init__(self, codec: Codec, halves: Halves, classes: int, spectral: bool) -> None:
        super().__init__()
        self.down, features = halves.down(codec, batch_norm=False)
        self.head = nn.Linear(features, 1)
        self.labels = nn.Embedding(classes, features) if classes else None
        if self.labels is not None:
            nn.init.zeros_(self.labels.weight)
        for layer in list(self.modules()):
            if spectral and isinstance(layer, nn.Linear | nn.Conv2d):
                spectral_norm(layer)

    def forward(self, batch: Tensor, targets: Tensor) -> Tensor:
        features = self.down(batch)
        realness = self.head(features)[:, 0]
        return (realness if self.labels is None else realness + (self.labels(targets) * features).sum(dim=1)).float()

    def score(self, batch: Tensor) -> Tensor:
        """How unreal an item looks, as the class that suits it best."""
        features = self.down(batch)
        best_class = 0 if self.labels is None else (features @ self.labels.weight.T).amax(dim=1)
        return -(self.head(features)[:, 0] + best_class)


class GanNet(GenerativeNet):
    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        rest = {**defaults("task/gan")["net"], **section}
        self.code_size = check("net.code_size", rest.pop("code_size"), Count)
        conditional = check("net.conditional", rest.pop("conditional"), bool)
        spectral = check("net.spectral_norm", rest.pop("spectral_norm", False), bool)
        self.conditions = spec.classes if conditional else ()
        halves, rest = read_halves(spec, rest, self.code_size + (LABEL_SIZE if self.conditions else 0))
        self.row_names = {f"{half}.labels.weight": self.conditions for half in ("generator", "discriminator")}
        self.generator = Generator(spec.codec, halves, self.code_size, len(self.conditions))
        self.discriminator = Discriminator(spec.codec, halves, len(self.conditions), spectral)
        self.section = {**rest, "code_size": self.code_size, "conditional": conditional, "spectral_norm": spectral}

    def decode(self, codes: Tensor, targets: Tensor | None = None) -> Tensor:
        return self.generator(codes, targets)

    def embed(self, batch: Tensor) -> Tensor:
        return self.discriminator.down(batch)
