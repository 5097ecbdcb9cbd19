"""Which column of a table is what: by the user's word, else by its name, else by what it holds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ladle.console import log
from ladle.data.index import NONE, SPLIT_NAMES, Reading
from ladle.data.sources.tables import names
from ladle.data.sources.tables.finder import Finder
from ladle.data.sources.tables.grid import Grid
from ladle.data.sources.tables.numbers import is_numeric
from ladle.errors import LadleError
from ladle.media import has_media_suffix

Kind = Literal["files", "text", "numbers"]


@dataclass
class Roles:
    kind: Kind = "numbers"
    inputs: list[int] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    split: int | None = None
    group: int | None = None
    target: int | None = None
    id: int | None = None


class RoleFinder:
    """Assigns the roles, the surest first. `free` are the columns that have none yet."""

    def __init__(self, grid: Grid, reading: Reading, root: Path, split: str) -> None:
        self.grid, self.reading, self.root, self.split = grid, reading, root, split
        self._finders = {thorough: Finder(root, thorough) for thorough in (False, True)}
        self.free = [column for column in range(len(grid.header)) if any(grid.columns[column])]

    def roles(self) -> Roles:
        grid, reading = self.grid, self.reading
        roles = Roles(inputs=[self._take(grid.column("data.input", name)) for name in reading.input_names(grid.header)])
        roles.labels = [self._take(grid.column("data.label", name)) for name in reading.label_names(grid.header)]
        for role in ("group", "target"):
            if (name := getattr(reading, role)) not in (None, NONE, "auto"):
                setattr(roles, role, self._take(grid.column(f"data.{role}", name)))
        roles.split = self._take_first([column for column in self.free if self._holds_splits(column)])
        if reading.group is None:
            roles.group = self._take_first(self._named(names.GROUPS))
        if reading.target == "auto":
            roles.target = self._the_only("data.target", [c for c in self.free if self._is_files(c)][1:])
        if reading.label is None:
            roles.labels = _listed(self._the_only("data.label", next(filter(None, map(self._named, names.LABELS)), [])))
        ids = [column for column in self.free if self._is_id(column)]
        ids += [c for c in self.free if names.is_row_number(grid.header[c]) or self._counts_rows(c)]
        roles.id = next((c for c in ids if len(set(grid.columns[c])) == len(grid.lines)), next(iter(ids), None))
        # Whatever looks like an id or a label would leak the answer.
        self.free = [column for column in self.free if column not in ids + grid.named(names.LABELS[0])]
        roles.kind = self._kind(roles.inputs) if roles.inputs else self._find_inputs(roles, ids)
        if not roles.labels and reading.label is None:
            roles.labels = _listed(self._guess_label(roles))
        if not roles.inputs:
            roles.inputs = self._features()
        return roles

    def _take(self, column: int) -> int:
        self.free = [other for other in self.free if other != column]
        return column

    def _take_first(self, columns: list[int]) -> int | None:
        return self._take(columns[0]) if columns else None

    def _the_only(self, key: str, columns: list[int]) -> int | None:
        if len(columns) > 1:
            raise LadleError(f"In {self.grid.path}, {key} could be any of {self.grid.listed(columns)}. Set it to one.")
        return self._take_first(columns)

    def _named(self, wanted: tuple[str, ...]) -> list[int]:
        return [column for column in self.grid.named(wanted) if column in self.free]

    def _holds_splits(self, column: int) -> bool:
        name, values = names.plain(self.grid.header[column]), {cell.lower() for cell in self.grid.sample(column)}
        is_usual = name in names.SPLITS and bool(values & SPLIT_NAMES.keys())
        return name in ("split", "is valid") or is_usual or (len(values) > 1 and values <= SPLIT_NAMES.keys())

    def _is_id(self, column: int) -> bool:
        """`uv_index` is a measurement, and `row_index` is not."""
        name, cells = self.grid.header[column], self.grid.columns[column]
        numbers_rows = names.may_be_id(name) and len(set(cells)) == len(cells) and all(map(str.isalnum, cells))
        return names.is_id(name) or numbers_rows

    def _counts_rows(self, column: int) -> bool:
        cells = self.grid.columns[column]
        counts = (all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))
        return column == 0 and len(cells) > 2 and any(counts)

    def _is_files(self, column: int, thorough: bool = False) -> bool:
        cells = (sample := self.grid.sample(column))[:: len(sample) // 50 + 1]
        if sum(map(has_media_suffix, cells)) > len(cells) / 2:
            return True
        if sum(cell.count(" ") > 1 for cell in cells) > len(cells) / 2 and self.reading.root is None:
            return False  # Sentences.
        finder = self._finders[thorough or self.reading.root is not None]
        return sum(bool(finder.candidates(cell, self.split)) for cell in cells) >= max(1, len(cells) / 2)

    def _is_prose(self, column: int) -> bool:
        cells = self.grid.sample(column)
        return not is_numeric(cells) and (len(set(cells)) > len(cells) / 2 or max(map(len, cells)) > 40)

    def _kind(self, inputs: list[int]) -> Kind:
        name = self.grid.header[inputs[0]]
        is_numbers = all(is_numeric(self.grid.sample(column)) for column in inputs)
        could_be_files = len(inputs) == 1 and (not is_numbers or names.is_id(name) or names.speaks_of_files(name))
        if could_be_files and self._is_files(inputs[0], thorough=names.plain(name) not in names.TEXTS):
            return "files"
        if not is_numbers and any(is_numeric(self.grid.sample(column)) for column in inputs):
            words = [column for column in inputs if not is_numeric(self.grid.sample(column))]
            raise LadleError(f"data.input mixes numbers with words ({self.grid.listed(words)}). Name only one kind.")
        return "numbers" if is_numbers and names.plain(name) not in names.TEXTS else "text"

    def _find_inputs(self, roles: Roles, ids: list[int]) -> Kind:
        """Files if any column names them, else text, else numbers, whose columns are whatever is left in the end."""
        grid = self.grid
        prose = [column for column in self.free if self._is_prose(column)]
        for_label = 0 if roles.labels else 1  # One of the free columns may yet be the label.
        has_other_inputs = bool(prose or len(self.free) > for_label)
        suspects = [column for column in self.free + ids if names.speaks_of_files(grid.header[column])]
        suspects = self._named(names.FILES) or [column for column in suspects if column in prose + ids]
        files = [column for column in suspects if self._is_files(column, thorough=True)]
        files = files or [
            column for column in prose if column not in self._named(names.TEXTS) and self._is_files(column)
        ]
        files = files or [column for column in ids if self._is_files(column, thorough=not has_other_inputs)][:1]
        texts = self._named(names.TEXTS)
        numbers = [column for column in self.free if is_numeric(grid.sample(column))]
        if not files and not texts and prose and len(numbers) > for_label:
            raise LadleError(
                f"{grid.path} has both text ({grid.listed(prose)}) and numbers ({grid.listed(numbers)}). "
                "Set data.input to one text column, or to the number columns with commas between."
            )
        if (column := self._the_only("data.input", files or texts or prose)) is None:
            return "numbers"
        roles.inputs = [column]
        return "files" if files else "text"

    def _guess_label(self, roles: Roles) -> int | None:
        """Beside files or text, the one column that is left. Among numbers, the one column of words."""
        grid = self.grid
        if roles.inputs:
            return self._take_first(self.free) if len(self.free) == 1 else None
        found = [column for column in self.free if not is_numeric(grid.sample(column))]
        ends = [c for c in sorted({*self.free[:1], *self.free[-1:]}) if self._holds_class_numbers(c)]
        if len(found) == 1 and found[0] != self.free[-1] and self.free[-1] in ends:  # As `sex` is before `survived`.
            return self._the_only("data.label", [*found, self.free[-1]])
        if not found and not grid.has_header and len(self.free) > 1:
            found = ends
        return self._take_first(found) if len(found) == 1 else None

    def _holds_class_numbers(self, column: int) -> bool:
        values = set(self.grid.columns[column])
        return 1 < len(values) <= len(self.grid.lines) / 3 and all(value.lstrip("-").isdigit() for value in values)

    def _features(self) -> list[int]:
        grid = self.grid
        numbers = [column for column in self.free if is_numeric(grid.sample(column))]
        if not numbers:
            raise LadleError(
                f"No column of {grid.path} holds text or numbers, or names files in {self.root}. "
                f"Set data.root to the files' folder, or data.input to one of: {grid.listed()}."
            )
        if others := [column for column in self.free if column not in numbers]:
            log.warning(f"Leaving out the columns that are not numbers: {grid.listed(others)}.")
        return numbers


def _listed(column: int | None) -> list[int]:
    return [] if column is None else [column]
