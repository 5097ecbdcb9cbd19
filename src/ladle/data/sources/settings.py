"""The keys of the `data` section that lead from a source to an index."""

from dataclasses import dataclass, replace

import numpy as np

from ladle import user_code
from ladle.console import log, muted
from ladle.data.index import Index
from ladle.data.reading import AS_FOUND, NONE, Reading, SourceKeys
from ladle.data.sources import open_source
from ladle.data.sources.filters import Filter
from ladle.data.sources.hugging_face import is_hugging_face
from ladle.data.sources.torch_datasets import Datasets, fixed_randomness, is_dataset
from ladle.errors import LadleError
from ladle.settings import Section, build


@dataclass(frozen=True, kw_only=True)
class SourceSettings(SourceKeys):
    dataset: Section | None = None
    select: Section | None = None
    extras: list[str | int] | None = None
    filter: Section | None = None

    def open(self, source: object, folds: object = None, decided: Reading = AS_FOUND) -> Index:
        """Where `folds` names a column or a pattern, it is read as the groups are. The keys lie over `decided`."""
        if isinstance(source, Index):
            return source
        made = self.dataset is not None and source is None
        if made:
            with fixed_randomness():
                source = user_code.create(self.dataset or {}, "data.dataset")
        has_items = is_dataset(source) or (made and not isinstance(source, tuple | dict))
        if bool(self.select or self.extras) if is_hugging_face(source) else has_items:
            select = user_code.function(self.select, "data.select") if self.select else None
            source = Datasets(source, select, tuple(map(str, self.extras or ())))
        elif self.select or self.extras:
            raise LadleError("data.select and data.extras are for a torch Dataset.")
        reading = replace(decided, **self.keys())
        if isinstance(folds, str):
            if self.group not in (None, NONE):
                raise LadleError(f"data.folds={folds} already says which items belong together. Drop data.group.")
            reading = replace(reading, group=folds)
        index = open_source(source, reading)
        if _tests_known_groups(index):
            name = index.found_group
            log.info(f"The given splits share most values of {name}, so the scores are for the same {name} again.")
            with muted():
                index = open_source(source, replace(reading, group=NONE))
        for key, values in (("time", index.times), ("weight", index.weights)):
            if getattr(self, key) not in (None, NONE) and not values:
                raise LadleError(f"data.{key} names a column of a table or an array, and {index.origin} has neither.")
        return build(Filter, "data.filter", self.filter)(index)


def _tests_known_groups(index: Index) -> bool:
    """Tell whether the user has split the data so as to predict for the same things again."""
    if not index.found_group:
        return False
    splits, groups = np.array(index.splits), np.array(index.groups)
    is_held_out = splits == ("test" if "test" in splits else "val")
    return bool(np.isin(groups[is_held_out], groups[np.isin(splits, ("", "train"))]).sum() > is_held_out.sum() / 2)
