"""A held-out split, set up for scoring any way of embedding it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle import tensors
from ladle.augment import Augment
from ladle.console import log, progress
from ladle.data import Array
from ladle.errors import LadleError, counted
from ladle.inference import Scores
from ladle.settings import Section
from ladle.tasks.metric.verification.identities import Identities
from ladle.tasks.metric.verification.pairs import Pairs, draw_pairs
from ladle.tasks.metric.verification.scores import retrieval_scores, similarities, verification_scores
from ladle.tensors import Dataset

# The augmentation by which an unlabelled item's match is made.
VIEWS: dict[str, Section] = {
    "image": {"crop": 0.5, "rotate": 10, "brightness": 0.3, "contrast": 0.3, "saturation": 0.3},
    "sound": {"time_shift": 0.1, "time_mask": 0.1, "frequency_mask": 0.1, "noise": 0.2},
    "text": {"typos": 0.1},
    "vector": {"noise": 0.5},
}


@dataclass(frozen=True)
class Trial:
    data: Dataset
    rows: Array
    identities: Identities
    pairs: Pairs  # As places among the embeddings.

    @classmethod
    def of(cls, data: Dataset, split: str, seed: int, given: Pairs | None = None) -> Self:
        rows, grouping = data.rows(split), any(data.index.groups)
        labelled = bool(data.index.classes) or given is not None
        identities = Identities.of(data, rows) if labelled else Identities.of_views(len(rows))
        if given is None:
            if not identities.have_pairs():
                raise LadleError(
                    f"The {split} split of {data.index.origin} needs at least two identities, "
                    f"and one with two different images{' in different groups' if grouping else ''}."
                )
            return cls(data, rows, identities, draw_pairs(identities, seed))
        pairs = given.among(rows)
        if grouping and (unfair := pairs.same & (identities.group[pairs.a] == identities.group[pairs.b])).any():
            if unfair.sum() == pairs.same.sum():
                raise LadleError("Every matching pair is from a single group, so none is left to score.")
            log.warning(f"Leaving out {counted(int(unfair.sum()), 'matching pair')} from a single group.")
            pairs = pairs.where(~unfair)
        return cls(data, rows, identities, pairs)

    @property
    def has_views(self) -> bool:
        return len(self.identities.who) > len(self.rows)

    def embed(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        return F.normalize(self.apply(function))

    def apply(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        parts = []
        with progress("Scoring", len(self.identities.who)) as meter:
            for chunk in chain(self.data.chunks(self.rows), self.views()):
                parts.append(function(chunk).float())
                meter.advance(len(chunk))
        return torch.cat(parts)

    def views(self) -> Iterator[Tensor]:
        """A changed view of each unlabelled item. The change is fixed, so that runs can be compared."""
        for number, chunk in enumerate(self.data.chunks(self.rows) if self.has_views else ()):
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(number)
                view = Augment.read(VIEWS.get(self.data.codec.modality, VIEWS["vector"]))(
                    chunk, tensors.spread(self.data.codec)
                )
            yield view

    def scores(self, embeddings: Tensor, threshold: float | None = None) -> Scores:
        verification = verification_scores(similarities(embeddings, self.pairs), self.pairs, threshold)
        has_identities = self.has_views or bool(self.data.index.classes)
        return verification | (retrieval_scores(embeddings, self.identities) if has_identities else {})


def can_be_scored(data: Dataset, split: str) -> bool:
    """By its labels."""
    return bool(data.index.classes) and Identities.of(data, data.rows(split)).have_pairs()
