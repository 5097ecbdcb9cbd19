"""Which column of a table is what: by the user's word, else by its name, else by what it holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Literal

from ladle.data.labels import ON, are_indicators
from ladle.data.reading import NONE, Reading
from ladle.data.sources.split_names import SPLIT_NAMES
from ladle.data.sources.tables import names, ties
from ladle.data.sources.tables.finder import Finder
from ladle.data.sources.tables.grid import Grid
from ladle.data.sources.tables.values import Content, content_of, places_of
from ladle.errors import LadleError, NotThere
from ladle.media import has_media_suffix

Kind = Literal["files", "text", "values"]
NUMBERS = ("numbers", "lists")
UNIQUE = ("names", "sentences")
WORDS = ("categories", *UNIQUE)
MOST_BESIDE_TEXT = 2  # With more other inputs than this, a column of sentences is a table's remarks.
SPLIT_CELLS = SPLIT_NAMES | {"publictest": "val", "privatetest": "test"}


@dataclass
class Roles:
    kind: Kind = "values"
    inputs: list[int] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    split: int | None = None
    group: int | None = None
    group_is_found: bool = False  # By its name and its values, and not by a key or by being named `group`.
    time: list[int] = field(default_factory=list)  # These columns stay inputs too.
    weight: int | None = None
    target: int | None = None
    id: int | None = None
    contents: dict[int, Content] = field(default_factory=dict)  # Of the inputs, unless they are known from training.
    left_out: dict[str, list[int]] = field(default_factory=dict)  # By what they are.


class RoleFinder:
    """Assigns the roles, the surest first. `free` are the columns that have none yet."""

    def __init__(self, grid: Grid, reading: Reading, root: Path, split: str) -> None:
        self.grid, self.reading, self.root, self.split = grid, reading, root, split
        self._finders = {thorough: Finder(root, thorough) for thorough in (False, True)}
        self._content = cache(partial(content_of, grid))
        self.free = [column for column in range(len(grid.header)) if any(grid.columns[column])]

    def roles(self) -> Roles:
        grid, reading = self.grid, self.reading
        if reading.columns:
            roles = Roles(inputs=self._take(places_of(reading.columns, grid)))
        else:
            roles = Roles(inputs=self._take(grid.column("data.input", n) for n in reading.input_names(grid.header)))
        roles.labels = self._take(grid.column("data.label", name) for name in reading.label_names(grid.header))
        if reading.columns and not grid.has_header and set(roles.labels) & set(roles.inputs):
            raise NotThere(f"{grid.path} has only the model's {len(roles.inputs):,} input columns, and no labels.")
        for role in ("group", "target"):
            if (name := getattr(reading, role)) not in (None, NONE, "auto"):
                setattr(roles, role, self._take_first([grid.column(f"data.{role}", name)]))
        if reading.weight is not None and (reading.needs_weight or grid.named([names.plain(reading.weight)])):
            roles.weight = self._take_first([grid.column("data.weight", reading.weight)])
        roles.split = self._take_first([column for column in self.free if self._holds_splits(column)])
        if reading.group is None:
            roles.group = self._take_first(self._named(names.GROUPS))
        if reading.target == "auto":
            roles.target = self._the_only("data.target", [c for c in self.free if self._is_files(c)][1:])
        if reading.label is None:
            roles.labels = _listed(self._the_only("data.label", self._named_as_labels()))
        ids = self._take(column for column in self.free if self._is_id(column))
        roles.id = next((c for c in ids if len(set(grid.columns[c])) == len(grid.lines)), next(iter(ids), None))
        other_labels = self._take(self._named(names.LABELS[0]))  # As inputs they would leak the answer.
        if not reading.columns:
            roles.kind = self._kind(roles.inputs) if roles.inputs else self._find_inputs(roles, ids)
        if not roles.labels and reading.label is None:
            roles.labels = self._guess_labels(roles)
        coded = self._find_ties(roles, ids)
        ids = [column for column in ids if column not in (*coded, roles.group)]
        unique = [] if roles.inputs else self._take(c for c in self.free if self._content(c) in UNIQUE)
        self.free = sorted({*self.free, *coded})
        roles.inputs = roles.inputs or self._values(unique)
        if roles.kind == "values" and not reading.columns:
            roles.contents = {c: "categories" if c in coded else self._content(c) for c in roles.inputs}
        if reading.columns == ():  # To a model of plain vectors, a word is an error and not a category.
            roles.contents = {column: own if own in NUMBERS else "numbers" for column, own in roles.contents.items()}
        roles.left_out = {
            "ids": [column for column in ids if column not in roles.inputs and grid.header[column]],
            "other labels": other_labels,
            "names or texts that differ from row to row": unique,
            "other columns": sorted([*self.free, *(column for column in ids if not grid.header[column])]),
        }
        return roles

    def _find_ties(self, roles: Roles, ids: list[int]) -> list[int]:
        """Set the group and the time, and return the columns that are categories even if they hold numbers."""
        grid, reading = self.grid, self.reading
        roles.time = [grid.column("data.time", name) for name in reading.time_names(grid.header)]
        if reading.found_group is not None:
            roles.group = grid.column("data.group", reading.found_group)
        if not reading.finds_ties:
            return []
        if reading.time is None:
            inputs = roles.inputs if roles.kind == "values" else []
            roles.time = ties.find_time(grid, sorted([*self.free, *inputs]), self._content)
        unused = sorted(column for column in [*self.free, *ids] if column not in (*roles.inputs, *roles.time))
        things = ties.find_group(grid, unused, self._content) if roles.group is None else []
        if things and reading.group is None:
            roles.group, roles.group_is_found = self._take(things)[0], True
        if roles.inputs or reading.columns is not None:
            return []
        kinds = [c for c in ids if names.speaks_of_categories(grid.header[c]) and self._recurs(c)]
        return kinds + (things[:1] if reading.group == NONE else [])

    def _recurs(self, column: int) -> bool:
        return len(set(self.grid.columns[column])) <= len(self.grid.lines) / 2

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

    def _named(self, wanted: tuple[str, ...]) -> list[int]:
        return [column for column in self.grid.named(wanted) if column in self.free]

    def _named_as_labels(self) -> list[int]:
        ranks = ([column for column in self._named(rank) if not self._is_coordinate(column)] for rank in names.LABELS)
        return next(filter(None, ranks), [])

    def _is_coordinate(self, column: int) -> bool:
        grid = self.grid
        if grid.plain_header[column] != "y" or not grid.named(["x"]) or self._content(column) != "numbers":
            return False
        return bool(grid.named(["z"])) or not self._holds_class_numbers(column)

    def _holds_splits(self, column: int) -> bool:
        name, values = self.grid.plain_header[column], {cell.lower() for cell in self.grid.sample(column)}
        is_usual = name in names.SPLITS and bool(values & SPLIT_CELLS.keys())
        return name in ("split", "is valid") or is_usual or (len(values) > 1 and values <= SPLIT_CELLS.keys())

    def _is_id(self, column: int) -> bool:
        """`uv_index` is a measurement, and `row_index` is not."""
        name, cells = self.grid.header[column], self.grid.columns[column]
        numbers_rows = names.may_be_id(name) and len(set(cells)) == len(cells) and all(map(str.isalnum, cells))
        counts = (all(cell == str(number) for number, cell in enumerate(cells, start)) for start in (0, 1))
        counts_rows = column == 0 and len(cells) > 2 and any(counts)
        return names.is_id(name) or names.is_row_number(name) or numbers_rows or counts_rows

    def _is_files(self, column: int, thorough: bool = False) -> bool:
        cells = (sample := self.grid.sample(column))[:: len(sample) // 50 + 1]
        if sum(map(has_media_suffix, cells)) > len(cells) / 2:
            return True
        if sum(cell.count(" ") > 1 for cell in cells) > len(cells) / 2 and self.reading.root is None:
            return False  # Sentences.
        finder = self._finders[thorough or self.reading.root is not None]
        return sum(bool(finder.candidates(cell, self.split)) for cell in cells) >= max(1, len(cells) / 2)

    def _is_prose(self, column: int) -> bool:
        """Whether it could be the one input of a table of texts or of files."""
        if self._content(column) not in WORDS:
            return False
        cells = self.grid.sample(column)
        return len(set(cells)) > len(cells) / 2 or max(map(len, cells), default=0) > 40

    def _kind(self, inputs: list[int]) -> Kind:
        """Of the columns that the user has named."""
        name, contents = self.grid.header[inputs[0]], [self._content(column) for column in inputs]
        is_numbers = all(content in NUMBERS for content in contents)
        could_be_files = len(inputs) == 1 and (not is_numbers or names.is_id(name) or names.speaks_of_files(name))
        if could_be_files and self._is_files(inputs[0], thorough=names.plain(name) not in names.TEXTS):
            return "files"
        if names.plain(name) in names.TEXTS and len(inputs) == 1:
            return "text"
        if self.reading.columns is not None:  # The model takes either text or plain vectors.
            return "values" if any(content in NUMBERS for content in contents) else "text"
        is_text = all(content in WORDS for content in contents) and (
            len(inputs) == 1 or any(map(self._is_prose, inputs))
        )
        if not is_text and (texts := [column for column in inputs if self._content(column) == "sentences"]):
            raise LadleError(f"data.input mixes text ({self.grid.listed(texts)}) with other columns. Name one kind.")
        return "text" if is_text else "values"

    def _find_inputs(self, roles: Roles, ids: list[int]) -> Kind:
        """Files if any column names them, else text, else values, whose columns are whatever is left in the end."""
        grid, texts = self.grid, self._named(names.TEXTS)
        prose = [column for column in self.free if self._is_prose(column)]
        if len(self.free) - len(texts) > MOST_BESIDE_TEXT + 1:  # A car's `body`, or a rare `comment`, is no text.
            texts = [c for c in texts if c in prose and sum(map(bool, grid.columns[c])) > len(grid.lines) / 2]
        for_label = 0 if roles.labels else 1  # One of the free columns may yet be the label.
        has_other_inputs = bool(prose or len(self.free) > for_label)
        suspects = [column for column in self.free + ids if names.speaks_of_files(grid.header[column])]
        suspects = self._named(names.FILES) or [column for column in suspects if column in prose + ids]
        files = [column for column in suspects if self._is_files(column, thorough=True)]
        files = files or [column for column in prose if column not in texts and self._is_files(column)]
        files = files or [column for column in ids if self._is_files(column, thorough=not has_other_inputs)][:1]
        found = files or texts or self._as_the_text(prose, for_label)
        roles.inputs = _listed(self._the_only("data.input", found))
        return "files" if files else "text" if found else "values"

    def _as_the_text(self, prose: list[int], for_label: int) -> list[int]:
        """Those of some unnamed columns of words that may be what the table is about, and not a remark or a name."""
        grid, others = self.grid, [column for column in self.free if column not in prose]
        numbers = [column for column in others if self._content(column) not in WORDS]
        if len(numbers) <= for_label:
            is_name = len(others) > for_label and all("name" in grid.plain_header[column].split() for column in prose)
            return [] if is_name else prose
        texts = [column for column in prose if self._content(column) == "sentences"]
        if texts and len(others) - for_label <= MOST_BESIDE_TEXT:
            raise LadleError(
                f"{grid.path} has both text ({grid.listed(texts)}) and numbers ({grid.listed(numbers)}). "
                "Set data.input to one text column, or to the other columns with commas between."
            )
        return []

    def _guess_labels(self, roles: Roles) -> list[int]:
        """Beside other inputs, the one column that is left, or columns of one-hot classes.

        Among values, the one column of words, or without a header a column of classes at either end.
        """
        grid = self.grid
        lists = [] if roles.inputs else [column for column in self.free if self._content(column) == "lists"]
        if roles.inputs or len(lists) == 1:
            rest = [column for column in self.free if column not in lists]
            if len(rest) == 1 or self._are_one_hot(rest):
                return self._take(rest)
            if roles.inputs:
                return []
        words = [column for column in self.free if self._content(column) == "categories"]
        ends = [column for column in sorted({*self.free[:1], *self.free[-1:]}) if self._holds_class_numbers(column)]
        if len(words) == 1 and words[0] != self.free[-1] and self.free[-1] in ends:  # As `sex` is before `survived`.
            return _listed(self._the_only("data.label", [*words, self.free[-1]]))
        if not grid.has_header and len(self.free) > 1:
            if not words:
                words = ends
            elif self.free[-1] in words and self.free[0] not in words:
                words = self.free[-1:]
        return self._take(words) if len(words) == 1 else []

    def _are_one_hot(self, columns: list[int]) -> bool:
        cells = [self.grid.columns[column] for column in columns]
        counts = (sum(cell.lower() in ON for cell in row) for row in zip(*cells, strict=True))
        return are_indicators(cells) and max(counts) == 1

    def _holds_class_numbers(self, column: int) -> bool:
        values = set(self.grid.columns[column])
        return 1 < len(values) <= len(self.grid.lines) / 3 and all(value.lstrip("-").isdigit() for value in values)

    def _values(self, unique: list[int]) -> list[int]:
        """All that is left, or for a model of plain vectors all the numbers."""
        takes_any = self.reading.columns is None
        if not (found := self._take(c for c in self.free if takes_any or self._content(c) in NUMBERS)):
            raise LadleError(
                f"No column of {self.grid.path} holds text or values, or names files in {self.root}. "
                f"Set data.root to the files' folder, or data.input to one of: {self.grid.listed(unique or None)}."
            )
        return found


def _listed(column: int | None) -> list[int]:
    return [] if column is None else [column]
