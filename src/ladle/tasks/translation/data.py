"""Two unpaired sets of images, as two streams."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ladle.core.data import TaskData
from ladle.data import SPLITS, Array, Index, Reading, Stream
from ladle.tasks.translation.domains import LEAST_IN_A_SPLIT, by_domain, require_two, with_domains
from ladle.tensors import Dataset


class TranslationData(TaskData):
    """A training batch has images of the first domain as `input`, and as many of the second as `other/input`."""

    def _index(self, decided: Reading) -> Index:
        require_two(index := with_domains(super()._index(decided)))
        return index

    def split(self, data: Dataset) -> Dataset:
        data = super().split(data.without(data.labels == "", "of neither set"))
        for split in SPLITS:
            by_domain(data, data.rows(split))
        return data

    def strata(self, data: Dataset) -> Array:
        return data.targets

    def draw(
        self, data: Dataset, strata: Array, groups: Array, copies: Array | None = None, least: int = 1
    ) -> tuple[Array, list[int]]:
        return super().draw(data, strata, groups, copies, LEAST_IN_A_SPLIT)

    def in_order_of_keeping(self, data: Dataset, split: str) -> Array:
        rows = super().in_order_of_keeping(data, split)
        return rows[~np.isin(rows, [own[:LEAST_IN_A_SPLIT] for own in by_domain(data, rows)])]

    @cached_property
    def _streams(self) -> list[Stream]:
        domains = by_domain(self.dataset, self.dataset.rows("train"))
        size = min(self.settings.batch_size, *map(len, domains))
        return [Stream(rows, size, self.seed).reshuffled(domain) for domain, rows in enumerate(domains)]

    @cached_property
    def main_stream(self) -> Stream:
        return self._streams[0]

    @cached_property
    def extra_streams(self) -> Mapping[str, Stream]:
        return {"other": self._streams[1]}
