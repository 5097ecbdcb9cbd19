"""Score any source of samples against a split of real data."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ladle import tensors
from ladle.console import log
from ladle.errors import LadleError
from ladle.evaluation.feature_spaces import InceptionSpace, PretrainedSpace, Space, feature_space, pretrained_space
from ladle.evaluation.intervals import by_bootstrap
from ladle.evaluation.quality import SAMPLES, Estimate, frechet, kid, quality
from ladle.inference import Model, Scores
from ladle.nets.encoders.plain import flatten
from ladle.tensors import Dataset

NEAREST_QUERIES = 300
FID_SAMPLES = 10_000
KID_SAMPLES = 256
Source = Callable[[int], Iterable[Tensor]]  # This many samples, in chunks.


def judge_of(model: Model) -> PretrainedSpace | None:
    """The space of the model's `task.judge`. It is no part of the model's folder, so it may be out of reach."""
    try:
        return pretrained_space(name, model.codec) if (name := model.card.settings.get("judge")) else None
    except LadleError as error:
        log.warning(f"Going on without the judge. {error}")
        return None


class SampleScorer:
    def __init__(self, model: Model, data: Dataset, split: str) -> None:
        self.model, self.data, self.split, self.space = model, data, split, feature_space(data.codec)
        self._kids: dict[Source, Estimate] = {}
        # Small data gives few real items as samples, and a fair comparison allows no other source more.
        self.count = min(SAMPLES, len(data.rows("train")) or SAMPLES)

    @cached_property
    def inception(self) -> InceptionSpace | None:
        try:
            return InceptionSpace(self.data.codec) if self.model.card.settings.get("fid") else None
        except LadleError as error:  # Like the judge, it is no part of the model's folder.
            log.warning(f"Going on without fid. {error}")
            return None

    @cached_property
    def pretrained(self) -> PretrainedSpace | None:
        return judge_of(self.model)

    def real(self, split: str) -> Source:
        return lambda count: self.data.chunks(self.data.sample(split, count))

    def scores(self, source: Source) -> Scores:
        scores = self._compare(source)
        if "train" in self.data.splits:
            scores |= {"nearest_train": self._nearest_train(source), "held_out_nearest_train": self._held_out_nearest}
        return scores

    def reference(self) -> Scores:
        """What a perfect model would get: training items as the samples, but held-out ones for their nearness."""
        return self._compare(self.real("train")) | {"nearest_train": self._held_out_nearest}

    def _compare(self, source: Source) -> Scores:
        scores = {
            **quality(self._features(self.space, source(self.count)), self._real),
            "feature_space": self.space.name,
        }
        if self.inception:
            scores["fid"] = frechet(self._features(self.inception, source(FID_SAMPLES)), self._real_for_fid)
        if self.pretrained:
            scores |= {"kid": self.kid(source).value, "judge": self.pretrained.name}
        return scores

    def kid(self, source: Source) -> Estimate:
        assert self.pretrained
        if source not in self._kids:
            self._kids[source] = kid(self._features(self.pretrained, source(KID_SAMPLES)), self._real_for_kid)
        return self._kids[source]

    def _features(self, space: Space, chunks: Iterable[Tensor]) -> Tensor:
        return torch.cat([self.model.apply(space, chunk) for chunk in chunks])

    @cached_property
    def _real_for_kid(self) -> Tensor:
        assert self.pretrained
        return self._features(self.pretrained, self.real(self.split)(KID_SAMPLES))

    @cached_property
    def _real(self) -> Tensor:
        return self._features(self.space, self.real(self.split)(SAMPLES))

    @cached_property
    def _real_for_fid(self) -> Tensor:
        assert self.inception
        return self._features(self.inception, self.real(self.split)(FID_SAMPLES))

    @cached_property
    def _held_out_nearest(self) -> float:
        return self._nearest_train(self.real(self.split))

    def _nearest_train(self, source: Source) -> float:
        return self.nearest_train(torch.cat(list(source(NEAREST_QUERIES))))[0].median().item()

    def nearest_train(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """For each item, the root mean square distance to the nearest training item, and that one's row."""
        scale, rows = tensors.scale(self.data.codec), self.data.rows("train")
        queries = flatten(items / scale)
        centre, done = queries.mean(dim=0), 0
        nearest, found = torch.full([len(items)], torch.inf), torch.zeros(len(items)).long()
        for chunk in self.data.chunks(rows):
            distance, place = torch.cdist(queries - centre, flatten(chunk / scale) - centre).min(dim=1)
            nearest, found = nearest.minimum(distance), torch.where(distance < nearest, done + place, found)
            done += len(chunk)
        return nearest / queries.shape[1] ** 0.5, torch.from_numpy(rows)[found]

    def frechet_interval(self, source: Source) -> tuple[float, float]:
        samples = self._features(self.space, source(self.count))
        return by_bootstrap(lambda chosen: frechet(samples, self._real[chosen]), np.arange(len(self._real)), draws=15)


def sample_warnings(scores: Scores, real: Scores) -> list[str]:
    """What a model's scores, beside those of real items, give cause to warn of."""
    found = []
    if scores["diversity"] < 0.5 or scores["recall"] < 0.05 * real["recall"]:
        found.append(
            f"The samples may have collapsed: they cover {scores['recall']:.0%} of the real items, "
            f"and have {scores['diversity']:.0%} of their spread."
        )
    if scores["nearest_train"] < 0.5 * scores["held_out_nearest_train"]:
        found.append("Samples lie much nearer to training items than held-out items do: they may be copies.")
    return found
