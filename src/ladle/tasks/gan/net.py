"""A GAN's net is a generator and a discriminator, both of which may be conditioned on the class."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from ladle.data import Codec, Spec
from ladle.nets import AdversarialNet, GenerativeNet
from ladle.nets.critic import PatchCritic
from ladle.nets.halves import Halves, Up, read_halves, resizing_up
from ladle.settings import Count, Section, build, check, choose, defaults
from ladle.user_code import TARGET

LABEL_SIZE = 32


class Generator(nn.Module):
    def __init__(self, build_up: Callable[[int], Up], code_size: int, classes: int) -> None:
        super().__init__()
        self.labels = nn.Embedding(classes, LABEL_SIZE) if classes else None
        self.up = build_up(code_size + (LABEL_SIZE if classes else 0))

    def forward(self, codes: Tensor, targets: Tensor | None = None) -> Tensor:
        return self.up(codes if self.labels is None else torch.cat([codes, self.labels(targets)], dim=1))


class Discriminator(nn.Module):
    """The discriminator has no batch norm, which would let items see each other and so void a gradient penalty."""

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
        """Return how unreal each item looks, when it is taken as the class that suits it best."""
        features = self.down(batch)
        best_class = 0 if self.labels is None else (features @ self.labels.weight.T).amax(dim=1)
        return -(self.head(features)[:, 0] + best_class)

    def embed(self, batch: Tensor) -> Tensor:
        return self.down(batch)


@dataclass(frozen=True, kw_only=True)
class Projected:
    """The keys of `net=projected`."""

    width: Count
    critic: str | None
    critic_width: Count


class GanNet(GenerativeNet, AdversarialNet):
    discriminator: Discriminator | PatchCritic

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        rest = {**defaults("task/gan")["net"], **section}
        self.code_size = check("net.code_size", rest.pop("code_size"), Count)
        conditional = check("net.conditional", rest.pop("conditional"), bool)
        spectral = check("net.spectral_norm", rest.pop("spectral_norm", False), bool)
        self.conditions = spec.classes if conditional else ()
        codec, classes = spec.codec, len(self.conditions)
        if rest.get("name") == "projected" and TARGET not in rest:
            own = build(Projected, "net", choose({"projected": Projected}, "net", rest)[1])
            rest = {"name": "projected", **asdict(own)}
            self.generator = Generator(partial(resizing_up, codec, width=own.width), self.code_size, classes)
            if self.generator.labels is not None:  # Otherwise the class drowns the code, and each has one look.
                nn.init.zeros_(self.generator.labels.weight)
            self.discriminator = PatchCritic(codec, own.critic, own.critic_width, classes, spectral)
        else:
            halves, rest = read_halves(spec, rest, self.code_size + (LABEL_SIZE if classes else 0))
            self.generator = Generator(partial(halves.up, codec), self.code_size, classes)
            self.discriminator = Discriminator(codec, halves, classes, spectral)
        self.row_names = {key: self.conditions for key in self.state_dict() if key.endswith(".labels.weight")}
        self.section = {**rest, "code_size": self.code_size, "conditional": conditional, "spectral_norm": spectral}

    def decode(self, codes: Tensor, targets: Tensor | None = None) -> Tensor:
        return self.generator(codes, targets)

    def embed(self, batch: Tensor) -> Tensor:
        return self.discriminator.embed(batch)
