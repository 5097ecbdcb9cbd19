"""How like the other set translations are, and how much of their inputs they keep."""

from collections.abc import Callable
from statistics import fmean

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.data import Array
from ladle.evaluation.feature_spaces import PretrainedSpace, feature_space
from ladle.evaluation.quality import Estimate, kid
from ladle.inference import Chunker, Scores
from ladle.tasks.translation.domains import by_domain
from ladle.tensors import Dataset

Translate = Callable[[Tensor, int], Tensor]  # Images, and the domain to turn them into.
COLOUR_SAMPLE = 1000

MONITORS = {"kid": -1, "structure": 1}


def structure(before: Tensor, after: Tensor) -> Tensor:
    """For each image, the correlation between the strengths of its edges in brightness before and after."""

    def edges(batch: Tensor) -> Tensor:
        grey = F.pad(batch.float().mean(dim=1, keepdim=True), (0, 1, 0, 1), mode="replicate")
        strength = grey.diff(dim=2)[..., :-1].hypot(grey.diff(dim=3)[..., :-1, :]).flatten(1)
        return strength - strength.mean(dim=1, keepdim=True)

    return F.cosine_similarity(edges(before), edges(after))


def unchanged(batch: Tensor, to: int) -> Tensor:
    return batch


class ColourMatch:
    """Gives each channel of an image the mean and the spread that it has in a typical image of the other set."""

    def __init__(self, data: Dataset) -> None:
        self.typical = []
        for rows in by_domain(data, data.sample("train", len(data.index))):
            each = torch.cat([self._measured(chunk) for chunk in data.chunks(rows[:COLOUR_SAMPLE])], dim=1)
            self.typical.append(each.mean(dim=1))

    @staticmethod
    def _measured(batch: Tensor) -> Tensor:
        return torch.stack(torch.std_mean(batch, dim=(2, 3), keepdim=True, correction=0))

    def __call__(self, batch: Tensor, to: int) -> Tensor:
        (spread, mean), (new_spread, new_mean) = self._measured(batch), self.typical[to].to(batch.device)
        return ((batch - mean) / spread.clamp(min=1e-3) * new_spread + new_mean).clamp(0, 1)


class TranslationScorer:
    """Scores ways to translate on the first `most` of each domain among some rows."""

    def __init__(self, data: Dataset, rows: Array, most: int, judge: PretrainedSpace | None, apply: Chunker) -> None:
        self.data, self.space, self.apply = data, judge or feature_space(data.codec), apply
        self.rows = [own[:most] for own in by_domain(data, rows)]
        self.real = [torch.cat([apply(self.space, chunk) for chunk in data.chunks(own)]) for own in self.rows]

    def __call__(self, translate: Translate) -> tuple[Scores, Estimate]:
        """The scores, and `kid` with its error. Those that do not name a direction are the mean of both."""
        kids, kept = zip(*(self._direction(translate, to) for to in (0, 1)), strict=True)
        mean = Estimate(fmean(one.value for one in kids), fmean(one.error for one in kids))
        each = {f"kid_to_{name}": one.value for name, one in zip(self.data.spec.classes, kids, strict=True)}
        return {"kid": mean.value, "structure": fmean(kept), **each, "feature_space": self.space.name}, mean

    def _direction(self, translate: Translate, to: int) -> tuple[Estimate, float]:
        features, kept = [], []
        for chunk in self.data.chunks(self.rows[1 - to]):
            made = self.apply(lambda batch: translate(batch, to), chunk)
            kept.append(structure(chunk, made))
            if translate is not unchanged:
                features.append(self.apply(self.space, made))
        samples = torch.cat(features) if features else self.real[1 - to]
        return kid(samples, self.real[to]), torch.cat(kept).mean().item()
