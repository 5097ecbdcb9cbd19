"""A frozen encoder, and a memory of the features that it gives for good items."""

from typing import Self

import torch
from torch import Tensor

from ladle.data import Spec
from ladle.nets import Net
from ladle.nets.encoders import Encoder
from ladle.settings import Count, Section, check, defaults
from ladle.tasks.anomaly.memory import Memory
from ladle.tensors import to_tensor

DEFAULTS = defaults("task/anomaly")["net"]


class AnomalyNet(Net):
    """With an encoder that has no feature maps, a whole item is one patch."""

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        of_encoder = {**DEFAULTS, **section}
        self.neighbours: int = check("net.neighbours", of_encoder.pop("neighbours"), Count)
        self.patches: bool = check("net.patches", of_encoder.pop("patches"), bool)
        self.encoder, self.memory = Encoder(spec, of_encoder).requires_grad_(False).eval(), Memory()
        self.section = self.encoder.architecture() | {"neighbours": self.neighbours, "patches": self.patches}
        pooled, maps = self._encoded(to_tensor(spec.codec, torch.from_numpy(spec.codec.blank()[None])))
        self.embedding_size = pooled.shape[1]
        self.has_maps, self.grid = maps is not None, (1, 1) if maps is None else tuple(maps.shape[2:])

    def train(self, mode: bool = True) -> Self:
        """Dropout, or batch statistics, would change the features that are remembered."""
        return super().train(False)

    def _encoded(self, batch: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.encoder.local(batch)[:2] if self.patches else (self.encoder.pooled(batch), None)

    def features(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Of each patch, as N x rows x columns x D, and of each whole."""
        pooled, maps = self._encoded(batch)
        return pooled[:, None, None] if maps is None else maps.movedim(1, -1), pooled

    def forward(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Each patch's distance from the memory, and the features of each whole."""
        patches, pooled = self.features(batch)
        return self.memory.distances(patches.flatten(0, 2), self.neighbours).view(-1, *self.grid), pooled

    def embed(self, batch: Tensor) -> Tensor:
        return self.features(batch)[1]
