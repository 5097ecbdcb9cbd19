"""The `loss` section. Each takes embeddings of length 1, and the identity of each.

They work on masks of fixed shape. Miners that list their pairs would make the CPU wait for the device.
"""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.settings import NonNegative, Positive, Section, build, choose


class PairLoss(nn.Module):
    """Compares the items of a batch with each other, so the batch needs several of each identity."""

    margin: float

    def forward(self, embeddings: Tensor, who: Tensor) -> Tensor:
        distance = (2 - 2 * embeddings @ embeddings.T).clamp(min=1e-12).sqrt()
        same = who[:, None] == who
        return self.of(distance, same & ~torch.eye(len(who), dtype=torch.bool, device=who.device), ~same)

    def of(self, distance: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        raise NotImplementedError


def _mean_of_active(losses: Tensor) -> Tensor:
    """Terms that are already satisfied would only dilute the others."""
    return losses.sum() / losses.count_nonzero().clamp(min=1)


class Contrastive(PairLoss):
    def __init__(self, *, margin: Positive) -> None:
        super().__init__()
        self.margin = margin

    def of(self, distance: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return _mean_of_active(distance * positive) + _mean_of_active((self.margin - distance).relu() * negative)


class Triplet(PairLoss):
    def __init__(self, *, margin: Positive, mining: Literal["semi_hard", "batch_hard"]) -> None:
        super().__init__()
        self.margin, self.mining = margin, mining

    def of(self, distance: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        if self.mining == "batch_hard":
            gap = distance.masked_fill(~negative, 9).amin(dim=1) - distance.masked_fill(~positive, -9).amax(dim=1)
            return _mean_of_active((self.margin - gap).relu())
        # Sorted, a positive's semi-hard negatives lie in one stretch, which a running sum adds up without listing them.
        ranked = distance.masked_fill(~negative, 2 + 2 * self.margin).sort(dim=1).values
        totals, reach = F.pad(ranked.cumsum(dim=1), (1, 0)), distance + self.margin
        first, last = torch.searchsorted(ranked, distance, right=True), torch.searchsorted(ranked, reach)
        counts = (last - first).clamp(min=0) * positive
        losses = counts * reach - (totals.gather(1, last) - totals.gather(1, first)) * (counts > 0)
        return losses.sum() / counts.sum().clamp(min=1)


class CosFace(nn.Module):
    """Classifies each item among learnt centres, with a margin on its own.

    With no identities to learn, a batch is two views of each item, and each view's centres are the other views.
    """

    def __init__(self, identities: int, size: int, *, scale: Positive, margin: NonNegative) -> None:
        super().__init__()
        self.scale, self.margin = scale, margin
        self.head = nn.Parameter(0.01 * torch.randn(identities, size)) if identities else None

    def forward(self, embeddings: Tensor, who: Tensor) -> Tensor:
        if self.head is None:
            cosines = embeddings.chunk(2)[0] @ embeddings.chunk(2)[1].T
            cosines = torch.cat([cosines, cosines.T])
        else:
            cosines = embeddings @ F.normalize(self.head).T
        own = self.with_margin(cosines.gather(1, who[:, None]))
        return F.cross_entropy(self.scale * cosines.scatter(1, who[:, None], own), who)

    def with_margin(self, cosine: Tensor) -> Tensor:
        return cosine - self.margin


class ArcFace(CosFace):
    """The margin is an angle, in radians."""

    def with_margin(self, cosine: Tensor) -> Tensor:
        angle = cosine.clamp(-1 + 1e-6, 1 - 1e-6).acos() + self.margin
        # Past half a turn the cosine would rise again.
        return torch.where(angle <= math.pi, angle.cos(), cosine - self.margin * math.sin(self.margin))


LOSSES: dict[str, type[nn.Module]] = {
    "cosface": CosFace,
    "arcface": ArcFace,
    "triplet": Triplet,
    "contrastive": Contrastive,
}


def build_loss(section: Section | None, identities: int, size: int) -> nn.Module:
    kind, values = choose(LOSSES, "loss", section, "task/metric")
    return build(kind, "loss", values, *((identities, size) if issubclass(kind, CosFace) else ()))
