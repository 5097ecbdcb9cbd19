"""Say which column of a table is what: by the user's word, else by its name, else by what it holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ladle.data.labels import ON, are_indicators
from ladle.data.reading import NONE
from ladle.data.sources.split_names import SPLIT_NAMES
from ladle.data.sources.tables import names, ties
from ladle.data.sources.tables.columns import Columns
from ladle.data.sources.tables.finder import Finder
from ladle.errors import LadleError, NotThere
from ladle.media import has_media_suffix

NUMBERS = ("number", "list")
WORDS = ("category", "set", "name", "text")
MOST_BESIDE_TEXT = 2  # With more other inputs than this, a column of sentences is a table's remarks.
SPLIT_CELLS = SPLIT_NAMES | {"publictest": "val", "privatetest": "test"}


@dataclass
class Roles:
    files: list[int] = field(default_factory=list)
    texts: list[int] = field(default_factory=list)
    values: list[int] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    split: int | None = None
    group: int | None = None
    group_is_found: bool = False  # By its name and its values, and not by a key or by being named `group`.
    time: list[int] = field(default_factory=list)  # These columns stay inputs too.
    weight: int | None = None
    target: int | None = None
    id: int | None = None
    left_out: dict[str, list[int]] = field(default_factory=dict)  # By what they are.

    @property
    def inputs(self) -> list[int]:
        return [*self.files, *self.texts, *self.values]

    def of(self, column: int) -> str:
        """Return a column's role in a word. That of an input is `file`, `text` or `value`."""
        several = {"file": self.files, "text": self.texts, "value": self.values, "label": self.labels}
        single = {role: [getattr(self, role)] for role in ("split", "group", "weight", "target", "id")}
        return next((role for role, own in (several | single).items() if column in own), "ignore")


class RoleFinder:
    """Assign the roles, the surest first. `free` are the columns that have none yet."""

    def __init__(self, typed: Columns, root: Path, split: str) -> None:
        self.typed, self.grid, self.reading, self.root, self.split = typed, typed.grid, typed.reading, root, split
        self._finders = {deep: Finder(root, deep, only_in_root=self.reading.only_in_root) for deep in (False, True)}
        self._content, self.several = typed.content, self.reading.takes_several
        self.free = [column for column, cells in enumerate(self.grid.columns) if cells.sample]

    def roles(self) -> Roles:
        grid, reading, roles = self.grid, self.reading, Roles()
        ignored = self._take(column for column, kind in self.typed.given.items() if kind == "ignore")
        named = self._named_inputs()
        roles.labels = self._take(grid.column("data.label", name) for name in reading.label_names(grid.header))
        if reading.saved and not grid.has_header and set(roles.labels) & set(named):
            raise NotThere(f"{grid.path} has only the model's {len(named):,} input columns, and no labels.")
        self._find_bookkeeping(roles)
        if reading.label is None:
            roles.labels = _listed(self._the_only("data.label", self._named_as_labels()))
        ids = self._take(column for column in self.free if column not in self.typed.given and self._is_id(column))
        roles.id = next((c for c in ids if len(grid.columns[c].counts) == len(grid)), next(iter(ids), None))
        other_labels = self._take(self._named(names.LABELS[0]))  # As inputs they would leak the answer.
        if named:
            self._sort_inputs(roles, named)
        else:
            self._find_files_or_texts(roles, ids)
        if not roles.labels and reading.label is None:
            roles.labels = self._guess_labels(roles)
        coded = self._find_ties(roles, ids)
        self.free = sorted({*self.free, *coded})
        self.typed.given |= dict.fromkeys(coded, "category")
        if reading.recorded:
            self._sort_inputs(roles, self._take(self.typed.saved))
        elif not named and (self.several or not roles.inputs):
            other_labels += self._add_the_rest(roles)
        ids = [column for column in ids if column not in (*roles.inputs, roles.group)]
        unique = self._take(column for column in self.free if self._content(column) in ("name", "text"))
        if not roles.inputs:
            raise LadleError(
                f"No column of {grid.path} holds text or values, or names files in {self.root}. "
                f"Set data.root to the files' folder, or data.input to one of: {grid.listed(unique or None)}."
            )
        roles.left_out = {
            "ids": [column for column in ids if grid.header[column]],
            "other labels": other_labels,
            "names or texts that differ from row to row": unique,
            "other columns": sorted([*ignored, *self.free, *(column for column in ids if not grid.header[column])]),
        }
        return roles

    def _named_inputs(self) -> list[int]:
        """Take the columns that a model reads, or else those of `data.input`."""
        if self.reading.saved:
            return self._take(self.typed.saved)
        return self._take(self.grid.column("data.input", name) for name in self.reading.input_names(self.grid.header))

    def _find_bookkeeping(self, roles: Roles) -> None:
        """Set the columns of the groups, the target images, the weights and the splits."""
        grid, reading = self.grid, self.reading
        for role in ("group", "target"):
            if (name := getattr(reading, role)) not in (None, NONE, "auto"):
                setattr(roles, role, self._take_first([grid.column(f"data.{role}", name)]))
        if reading.weight is not None and (reading.needs_weight or grid.named([names.plain(reading.weight)])):
            roles.weight = self._take_first([grid.column("data.weight", reading.weight)])
        roles.split = self._take_first([column for column in self.free if self._holds_splits(column)])
        if reading.group is None:
            roles.group = self._take_first([c for c in self._named(names.GROUPS) if c not in self.typed.given])
        if reading.target == "auto":
            roles.target = self._the_only("data.target", [c for c in self.free if self._is_files(c)][1:])

    def _find_ties(self, roles: Roles, ids: list[int]) -> list[int]:
        """Set the group and the time, and return the columns that are categories even if they hold numbers."""
        grid, reading = self.grid, self.reading
        roles.time = [grid.column("data.time", name) for name in reading.time_names(grid.header)]
        if reading.found_group is not None:
            roles.group = grid.column("data.group", reading.found_group)
        if not reading.finds_ties:
            return []
        if reading.time is None:
            roles.time = ties.find_time(sorted([*self.free, *roles.values]), self.typed)
        unused = sorted({*self.free, *ids} - {*roles.inputs, *roles.time, *self.typed.given})
        things = ties.find_group(unused, self.typed) if roles.group is None else []
        if things and reading.group is None:
            roles.group, roles.group_is_found = self._take(things)[0], True
        if reading.input or reading.saved is not None or (roles.inputs and not self.several):
            return []
        recurring = [column for column in ids if len(grid.columns[column].counts) <= len(grid) / 2]
        kinds = [column for column in recurring if names.speaks_of_categories(grid.header[column])]
        return kinds + (things[:1] if reading.group == NONE else [])

    def _take(self, columns: Iterable[int]) -> list[int]:
        taken = dict.fromkeys(columns)
        self.free = [column for column in self.free if column not in taken]
        return list(taken)

    def _take_first(self, columns: list[int]) -> int | None:
        return next(iter(self._take(columns[:1])), None)

    def _the_only(self, key: str, columns: list[int]) -> int | None:
        if len(columns) > 1:
            raise LadleError(f"In {self.grid.path}, {key} could be any of {self.grid.listed(columns)}. Set it to one.")
        return self._take_first(columns)

    def _named(self, wanted: Iterable[str]) -> list[int]:
        return [column for column in self.grid.named(tuple(wanted)) if column in self.free]

    def _named_as_labels(self) -> list[int]:
        ranks = ([column for column in self._named(rank) if not self._is_coordinate(column)] for rank in names.LABELS)
        return next(filter(None, ranks), [])

    def _is_coordinate(self, column: int) -> bool:
        grid = self.grid
        if grid.plain_header[column] != "y" or not grid.named(["x"]) or self._content(column) != "number":
            return False
        return bool(grid.named(["z"])) or not self._holds_class_numbers(column)

    def _holds_splits(self, column: int) -> bool:
        name, values = self.grid.plain_header[column], {cell.lower() for cell in self.grid.columns[column].sample}
        is_usual = name in names.SPLITS and bool(values & SPLIT_CELLS.keys())
        return name in ("split", "is valid") or is_usual or (len(values) > 1 and values <= SPLIT_CELLS.keys())

    def _is_id(self, column: int) -> bool:
        """`uv_index` is a measurement, and `row_index` is not."""
        name, cells = self.grid.header[column], self.grid.columns[column]
        numbers_rows = names.may_be_id(name) and len(cells.counts) == len(cells) and all(map(str.isalnum, cells.sample))
        is_first = column == 0 and len(cells) > 2 and cells.numbers is not None and cells[0] in ("0", "1")
        counts_rows = is_first and bool((np.diff(np.asarray(cells.numbers)) == 1).all())
        return names.is_id(name) or names.is_row_number(name) or numbers_rows or counts_rows

    def _is_files(self, column: int, thorough: bool = False) -> bool:
        if column in self.typed.given or column in self.typed.saved:
            return self._content(column) == "file"
        cells = (sample := self.grid.columns[column].sample)[:: len(sample) // 50 + 1]
        if sum(map(has_media_suffix, cells)) > len(cells) / 2:
            return True
        if sum(cell.count(" ") > 1 for cell in cells) > len(cells) / 2 and self.reading.root is None:
            return False  # Sentences.
        finder = self._finders[thorough or self.reading.root is not None]
        return sum(bool(finder.candidates(cell, self.split)) for cell in cells) >= max(1, len(cells) / 2)

    def _is_prose(self, column: int) -> bool:
        """Say whether a column could be the one input of a table of texts or of files."""
        if column in self.typed.given or self._content(column) not in WORDS:
            return self._content(column) in ("text", "file")
        cells = self.grid.columns[column].sample
        return len(set(cells)) > len(cells) / 2 or max(map(len, cells), default=0) > 40

    def _is_text(self, column: int) -> bool:
        """Say whether a column is a text among other inputs: it has sentences, or is named like a title or a review."""
        words = set(self.grid.plain_header[column].split())
        is_title = self._content(column) in WORDS and bool(words & {*names.TITLES, *names.TEXTS})
        return self._content(column) == "text" or (is_title and self._is_prose(column))

    def _sort_inputs(self, roles: Roles, inputs: list[int]) -> None:
        """Say which of the columns that the user or a model names are files, which texts, and which values."""
        name, contents = self.grid.header[inputs[0]], [self._content(column) for column in inputs]
        if self.typed.saved or (self.several and len(inputs) > 1):
            files = [c for c in inputs if self._content(c) not in NUMBERS and self._is_files(c, thorough=True)]
            texts = [
                c for c in inputs if self._content(c) in ("text", "name") or (not self.typed.saved and self._is_text(c))
            ]
        else:
            could_be_files = contents[0] not in NUMBERS or names.is_id(name) or names.speaks_of_files(name)
            is_named = names.plain(name) in names.TEXTS
            files = inputs if len(inputs) == 1 and could_be_files and self._is_files(inputs[0], not is_named) else []
            is_text = set(contents) <= {*WORDS} and (len(inputs) == 1 or any(map(self._is_prose, inputs)))
            if self.reading.saved is not None:  # The model takes either text or plain vectors.
                is_text = set(contents).isdisjoint(NUMBERS)
            is_text = (is_text or (is_named and len(inputs) == 1)) and self.typed.given.get(inputs[0], "text") == "text"
            if not (files or is_text) and "text" in contents:
                raise LadleError(
                    f"data.input mixes text with other columns ({self.grid.listed(inputs)}). Only recipe=classifier "
                    "and recipe=regressor take both, if net is left to them."
                )
            texts = inputs * is_text
        roles.files, roles.texts = files, [column for column in texts if column not in files]
        roles.values = [column for column in inputs if column not in (*files, *texts)]

    def _find_files_or_texts(self, roles: Roles, ids: list[int]) -> None:
        """Find the columns that the table is about: those that name files, or else those of text."""
        grid, texts = self.grid, self._named(names.TEXTS)
        prose = [column for column in self.free if self._is_prose(column)]
        if len(self.free) - len(texts) > MOST_BESIDE_TEXT + 1:  # A car's `body`, or a rare `comment`, is no text.
            texts = [column for column in texts if column in prose and grid.columns[column].filled.mean() > 0.5]
        texts = [c for c in self.free if self.typed.given.get(c, "text" * (c in texts)) == "text"]
        for_label = 0 if roles.labels else 1  # One of the free columns may yet be the label.
        has_other_inputs = bool(prose or len(self.free) > for_label)
        suspects = [column for column in self.free + ids if names.speaks_of_files(grid.header[column])]
        suspects = self._named(names.FILES) or [column for column in suspects if column in prose + ids]
        files = [column for column in suspects if self._is_files(column, thorough=True)]
        files = files or [column for column in prose if column not in texts and self._is_files(column)]
        files = files or [column for column in ids if self._is_files(column, thorough=not has_other_inputs)][:1]
        found = files or texts or self._as_the_text(prose, for_label)
        found = self._take(found) if self.several else _listed(self._the_only("data.input", found))
        roles.files, roles.texts = (found, []) if files else ([], found)

    def _as_the_text(self, prose: list[int], for_label: int) -> list[int]:
        """Return those of some columns of words that may be what the table is about, and not a remark or a name."""
        grid, others = self.grid, [column for column in self.free if column not in prose]
        numbers = [column for column in others if self._content(column) not in WORDS]
        if len(numbers) <= for_label:
            is_name = len(others) > for_label and all("name" in grid.plain_header[column].split() for column in prose)
            return [] if is_name else prose
        texts = [column for column in prose if self._content(column) == "text"]
        if texts and len(others) - for_label <= MOST_BESIDE_TEXT and not (self.several or self.reading.recorded):
            raise LadleError(
                f"{grid.path} has both text ({grid.listed(texts)}) and numbers ({grid.listed(numbers)}). "
                "Set data.input to one text column, or to the other columns with commas between."
            )
        return []

    def _add_the_rest(self, roles: Roles) -> list[int]:
        """Make inputs of all useful columns that are left, and return those that only say the label again."""
        if self.several:
            roles.files += self._take(c for c in self.free if self._is_prose(c) and self._is_files(c))
            roles.texts += self._take(filter(self._is_text, self.free))
            roles.texts.sort(key=lambda column: -sum(map(len, self.grid.columns[column])))  # The main one comes first.
        unfit = ("name", "text", "file") if self.reading.saved is None else (*WORDS, "date")
        values, leaks = [column for column in self.free if self._content(column) not in unfit], []
        if roles.inputs:  # What lies beside photos or texts is often about their labelling.
            leaks = self._take(c for c in values if c not in self.typed.given and self._says_label(c, roles.labels))
            is_fold = re.compile(r"(k ?)?fold( id)?").fullmatch
            values = [
                c for c in values if len(set(self.grid.columns[c].sample)) > 1 or not self.grid.columns[c].filled.all()
            ]
            values = [c for c in values if c not in leaks and not is_fold(self.grid.plain_header[c])]
        roles.values = self._take(values)
        return leaks

    def _says_label(self, column: int, labels: list[int]) -> bool:
        """Say whether a column's values recur, and each goes with one label, as a class's name does with its number."""
        cells = self.grid.columns[column]
        if self._content(column) == "date" or not 1 < len(cells.counts) <= len(cells) / 3:
            return False
        return any(len(set(zip(cells, self.grid.columns[label], strict=True))) == len(set(cells)) for label in labels)

    def _guess_labels(self, roles: Roles) -> list[int]:
        """Beside other inputs, take the one column that is left, or columns of one-hot classes.

        Among values, take the one column of words, or without a header a column of classes at either end.
        """
        lists = [] if roles.inputs else [column for column in self.free if self._content(column) == "list"]
        if roles.inputs or len(lists) == 1:
            rest = [column for column in self.free if column not in lists]
            if len(rest) == 1 or self._are_one_hot(rest):
                return self._take(rest)
            if roles.inputs:
                return []
        words = [column for column in self.free if self._holds_words(column)]
        ends = [column for column in sorted({*self.free[:1], *self.free[-1:]}) if self._holds_class_numbers(column)]
        if len(words) == 1 and words[0] != self.free[-1] and self.free[-1] in ends:  # As `sex` is before `survived`.
            return _listed(self._the_only("data.label", [*words, self.free[-1]]))
        if not self.grid.has_header and len(self.free) > 1:
            if not words:
                words = ends
            elif self.free[-1] in words and self.free[0] not in words:
                words = self.free[-1:]
        return self._take(words) if len(words) == 1 else []

    def _holds_words(self, column: int) -> bool:
        return self._content(column) in ("category", "set") and self.grid.columns[column].numbers is None

    def _are_one_hot(self, columns: list[int]) -> bool:
        cells = [self.grid.columns[column] for column in columns]
        return (
            are_indicators(cells) and np.sum([one.map(lambda cell: cell.lower() in ON) for one in cells], 0).max() == 1
        )

    def _holds_class_numbers(self, column: int) -> bool:
        cells = self.grid.columns[column]
        return all(cell.lstrip("-").isdigit() for cell in cells.sample) and 1 < len(cells.counts) <= len(cells) / 3


def _listed(column: int | None) -> list[int]:
    return [] if column is None else [column]
