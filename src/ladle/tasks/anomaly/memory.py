"""A bounded set of feature vectors that stands for all that it has been shown."""

import torch
from torch import Tensor, nn

from ladle.data.privacy import cluster_means

BLOCK = 1024  # Rows that are compared at a time, which bounds the matrix of distances.
KEPT = 0.8  # The share of a full memory that stays, so that it is not thinned on every step.
SKETCH_SIZE = 128  # The coreset is picked in a random projection to this many dimensions.
CANDIDATES = 256


class Memory(nn.Module):
    """When it overflows, it is thinned to a coreset. After that it takes only rows that lie outside its `radius`."""

    rows: Tensor
    radius: Tensor  # How far from all that were kept a dropped row can be.

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("rows", torch.zeros(0, 0))
        self.register_buffer("radius", torch.zeros(()))
        self.register_load_state_dict_pre_hook(_resize_to_saved)

    def distances(self, points: Tensor, neighbours: int = 1) -> Tensor:
        """Each point's mean distance to its nearest rows."""
        if not len(self.rows):
            return points.new_ones(points.shape[0])
        nearest = []
        for start in range(0, len(self.rows), BLOCK):
            block = self.rows[start : start + BLOCK]
            closeness = torch.addmm(block.square().sum(dim=1) / -2, points, block.T)
            values, places = closeness.topk(min(neighbours, len(block)))
            nearest.append((values, start + places))
        values, places = (torch.cat(parts, dim=1) for parts in zip(*nearest, strict=True))
        places = places.gather(1, values.topk(min(neighbours, len(self.rows))).indices)
        # A product of matrices is quick, but too coarse for the distances themselves.
        return (points[:, None] - self.rows[places]).square().sum(dim=2).sqrt().mean(dim=1)

    def novel(self, points: Tensor) -> Tensor:
        return points[self.distances(points) > self.radius]

    def add(self, points: Tensor, size: int) -> None:
        self.rows = torch.cat([self.rows, points]) if len(self.rows) else points
        if len(self.rows) > size:
            kept, radius = coreset(self.rows, max(1, int(KEPT * size)))
            self.rows, self.radius = self.rows[kept], self.radius.maximum(radius)

    def pool(self) -> None:
        """Replace the rows by the means of small clusters, so that none of them can be read back."""
        self.rows = torch.from_numpy(cluster_means(self.rows.numpy(force=True))).to(self.rows.device)


def _resize_to_saved(memory: Memory, saved: dict[str, Tensor], prefix: str, *_: object) -> None:
    memory.rows = memory.rows.new_empty(saved.get(f"{prefix}rows", memory.rows).shape)


def coreset(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Greedy k-centre: each pick is the point farthest from the picks so far. Also the distance that is then left.

    Picks are made among the farthest few for as long as no other point could be farther. Only then are the distances
    of all points updated, by one product of matrices. That gives the same picks, many times sooner.
    """
    points = _sketched(points)
    gaps, picks = torch.full_like(points[:, 0], torch.inf), list[int]()
    while len(picks) < count and gaps.max() > 0:
        farthest, places = gaps.topk(min(CANDIDATES, len(gaps)))
        between, own = (
            torch.cdist(points[places], points[places]).fill_diagonal_(0).cpu().numpy(),
            farthest.cpu().numpy(),
        )
        least, new = own[-1], list[int]()
        while len(picks) + len(new) < count and own[pick := int(own.argmax())] >= least and own[pick] > 0:
            new.append(pick)
            own = own.clip(max=between[pick])
        gaps = gaps.minimum(torch.cdist(points, points[places[new]]).amin(dim=1))
        gaps[places[new]] = 0
        picks += places[new].tolist()
    return torch.tensor(picks, device=points.device), gaps.max()


def _sketched(points: Tensor) -> Tensor:
    """With about the same distances between them."""
    if points.shape[1] <= SKETCH_SIZE:
        return points
    projection = torch.randn(points.shape[1], SKETCH_SIZE, generator=torch.Generator().manual_seed(0))
    return points @ projection.to(points.device) / SKETCH_SIZE**0.5
