"""Index a table, or the tables of a data set's splits."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ladle.console import log
from ladle.data.index import MOST_NAME, Index
from ladle.data.items import VALUES, Item, Row, TableRow, Text
from ladle.data.labels import MISSING, are_indicators, entries_of, from_columns, is_list
from ladle.data.lazy import Lazy
from ladle.data.reading import Reading, checked_weights
from ladle.data.sources.split_names import split_in_name, split_of_folder
from ladle.data.sources.tables import names
from ladle.data.sources.tables.cells import Stored
from ladle.data.sources.tables.columns import Columns
from ladle.data.sources.tables.finder import Finder
from ladle.data.sources.tables.grid import Grid
from ladle.data.sources.tables.numbers import read_numbers
from ladle.data.sources.tables.roles import SPLIT_CELLS, RoleFinder, Roles
from ladle.data.sources.tables.ties import read_times
from ladle.data.table import Column
from ladle.errors import LadleError, counted, listed

FEW_FILES = 5  # So many files may all be missing by chance.
IS_VALID = {"true": "val", "1": "val", "false": "train", "0": "train"}  # fastai's column.


class Part(NamedTuple):
    """One of a data set's tables."""

    grid: Grid
    split: str = ""
    root: Path | None = None  # Where its files are, if not beside it.


def index_tables(parts: Iterable[Part], reading: Reading, origin: str) -> Index:
    """The first table settles the columns. Another one that lacks the labels, as Kaggle's test does, is left out."""
    index = None
    for part in parts:
        part = part._replace(grid=part.grid.without_idle_rows(reading.tidy))
        if index is None:
            index = index_table(part, reading)
            continue
        assert index.reading is not None
        if _lacks_labels(part.grid, index.reading):
            log.info(f"{part.grid.path.name} has no labels, so it is left out. `ladle predict` can label it.")
        else:
            index.extend(index_table(part, index.reading))
    assert index is not None
    return replace(index, origin=origin, names=_unique(index), splits=_with_split_folders(index))


def _lacks_labels(grid: Grid, reading: Reading) -> bool:
    labels = reading.label_names(grid.header)
    has_only_inputs = bool(labels) and len(grid.header) == len(reading.saved or ())
    return has_only_inputs or any(names.plain(name) not in grid.plain_header for name in labels)


def index_table(part: Part, reading: Reading, keep_ids: bool = False) -> Index:
    """With `keep_ids`, items are named by the table's ids even where it names their files."""
    grid, split = part.grid, part.split
    root = Path(reading.root).expanduser() if reading.root else part.root or grid.path.parent
    if not root.is_dir():
        raise LadleError(f"There is no folder '{root}', which data.root names.")
    place = split or split_in_name(names.plain(grid.path.stem))
    roles, blank = RoleFinder(typed := Columns(grid, reading), root, place).roles(), [""] * len(grid)
    groups, ids = (blank if at is None else list(map(str, grid.columns[at])) for at in (roles.group, roles.id))
    label_names, labels, are_flags = _labels(grid, roles)
    splits = [split] * len(grid) if roles.split is None else [own or split for own in _splits(grid, roles.split)]
    finder = Finder(root, labels=set(labels), only_in_root=reading.only_in_root)

    def files(column: int) -> list[Item]:
        rows = zip(grid.columns[column], splits, labels, strict=True)
        find = partial(finder.find, is_mask=column == roles.target)
        return [find(cell, own or place, label) or finder.path_of(cell or "(blank)") for cell, own, label in rows]

    is_several = len(roles.inputs) > 1 and roles.inputs != roles.values and (reading.takes_several or bool(typed.saved))
    shown = list(grid.columns[roles.files[0]]) if roles.files else blank
    shown = shown if keep_ids or not roles.files else [cell.replace("\\", "/") for cell in shown]
    if is_several:
        items = _several(typed, roles, {column: files(column) for column in roles.files})
    elif roles.texts:
        shown = [" ".join(cells).strip() for cells in zip(*(grid.columns[c] for c in roles.texts), strict=True)]
        items = [Text(text) for text in shown]
    else:
        items = files(roles.files[0]) if roles.files else typed.table(roles.values).rows()
    first, second = (ids, shown) if keep_ids else (shown, ids)
    numbered = Lazy(lambda row: f"{split} row {row + 1}".strip(), range(len(grid)))
    columns = [Column(grid.name_of(at), "file" if at in roles.files else "text") for at in (*roles.files, *roles.texts)]
    columns = [*columns * is_several, *map(typed.column, roles.values)]
    _describe(typed, roles)
    return Index(
        str(grid.path),
        numbered
        if first is second
        else [str(a or b or row) for a, b, row in zip(first, second, numbered, strict=True)],
        items,
        labels,
        splits,
        ["" if group.lower() in MISSING else group for group in groups] if roles.group_is_found else list(groups),
        read_times(roles.time, typed).tolist() if roles.time else [],
        [] if roles.weight is None else _weights(typed, roles.weight),
        target_images=[] if roles.target is None else files(roles.target),
        root=root,
        reading=_settled(grid, roles, replace(reading, saved=reading.saved or tuple(columns) or reading.saved)),
        examples=[(grid.name_of(at), roles.of(at), next(iter(one.sample), "")) for at, one in enumerate(grid.columns)],
        labels_from="table",
        label_names=label_names,
        decimal_mark=typed.usual_mark(roles.labels),
        in_per_cent=any(grid.columns[column].format == "%" for column in roles.labels),
        has_stored_numbers=any(isinstance(cell, Stored) for at in roles.labels for cell in grid.columns[at].sample),
        class_order=label_names if are_flags else (),
        how_to_label=f"Set data.label to one of the columns of {grid.path.name}: {grid.listed()}.",
    )


def _several(typed: Columns, roles: Roles, files: dict[int, list[Item]]) -> Sequence[Item]:
    """Return rows of several inputs. A blank text, or a file that is not there, is an empty text."""
    grid, parts = typed.grid, dict[str, Sequence[Item]]()
    for column, paths in files.items():
        parts[str(grid.name_of(column))] = found = [path if Path(str(path)).is_file() else Text() for path in paths]
        cells = grid.columns[column]
        if lost := [cell for cell, path, filled in zip(cells, found, cells.filled, strict=True) if filled and not path]:
            if len(lost) > FEW_FILES and not any(found):
                raise LadleError(
                    f"None of the files in {grid.path} is there, such as {lost[0]}. Set data.root, or --root."
                )
            log.warning(f"Taking {counted(len(lost), 'missing file')} as gaps: {listed(lost, 3)}.")
    for column in roles.texts:
        parts[str(grid.name_of(column))] = [
            Text("" if cell.lower() in MISSING else cell) for cell in grid.columns[column]
        ]
    if roles.values:
        parts[VALUES] = typed.table(roles.values).rows()
    return Lazy(lambda row: TableRow({name: own[row] for name, own in parts.items()}), range(len(grid)))


def _weights(typed: Columns, column: int) -> list[float]:
    values = read_numbers(typed.grid.columns[column], typed.number(column))
    return checked_weights(values, lambda row: f"{typed.grid.path}, row {row + 1}")


def _labels(grid: Grid, roles: Roles) -> tuple[list[str], list[str], bool]:
    """Return the names of the label columns, each row's label, and whether the columns are flags of 0 or 1.

    One column of lists such as `[0, 1, 0]` stands for as many columns.
    """
    columns: list[list[str]] = [grid.columns[column].map(_tidy, object).tolist() for column in roles.labels]
    own = [_tidy(grid.header[column]).replace('"', "'") for column in roles.labels]
    if len(columns) == 1 and all(map(is_list, columns[0])):
        rows = [entries_of(cell) for cell in columns[0]]
        if len(set(map(len, rows))) == 1 and are_indicators(unlisted := list(map(list, zip(*rows, strict=True)))):
            own, columns = [str(place) for place in range(len(unlisted))], unlisted
    return own, from_columns(own, columns or [[""] * len(grid)]), are_indicators(columns)


def _tidy(label: str) -> str:
    return unicodedata.normalize("NFC", str(label)).replace("\u00a0", " ")


def _splits(grid: Grid, column: int) -> list[str]:
    meanings = {"": "", **(IS_VALID if grid.plain_header[column] == "is valid" else SPLIT_CELLS)}
    for number, cell in enumerate(grid.columns[column], 1):
        if cell.lower() not in meanings:
            raise LadleError(f"{grid.path}, row {number}: the split is '{cell}'. Write train, val or test.")
    return [meanings[cell.lower()] for cell in grid.columns[column]]


def _with_split_folders(index: Index) -> list[str]:
    """Where the tables give no splits, the folders of their files may."""
    if any(index.splits) or index.root is None or isinstance(index.items[0], Row):
        return index.splits
    root, found = index.root, []
    for item in (next(iter(one.values())) if isinstance(one, TableRow) else one for one in index.items):
        folders = item.parts[len(root.parts) : -1] if isinstance(item, Path) and item.is_relative_to(root) else ()
        found.append(next(filter(None, map(split_of_folder, folders)), ""))
    return found if "train" in found else index.splits


def _describe(typed: Columns, roles: Roles) -> None:
    grid, reading, inputs = typed.grid, typed.reading, {"files": roles.files, "text": roles.texts}
    for column in roles.values:
        inputs.setdefault(
            {"category": "categories", "name": "categories"}.get(own := typed.content(column), f"{own}s"), []
        ).append(column)
    parts = [f"{kind} from {grid.listed(own)}" for kind, own in inputs.items() if own]
    others = {role: [at] for role in ("target", "split", "group", "weight") if (at := getattr(roles, role)) is not None}
    parts += [f"{role} from {grid.listed(own)}" for role, own in {"label": roles.labels, **others}.items() if own]
    header = "" if grid.has_header else " and no header, so its columns go by number"
    log.info(f"{grid.path.name} has {counted(len(grid), 'row')}{header}: {'; '.join(parts)}.")
    left_out = [f"{what} ({grid.listed(own)})" for what, own in roles.left_out.items() if own]
    if left_out and reading.saved is None and not reading.input:
        log.info(f"Leaving out the {', and the '.join(left_out)}. data.input chooses the inputs.")


def _settled(grid: Grid, roles: Roles, reading: Reading) -> Reading:
    """With the columns that were found, so that other tables are read by them, in any order."""
    reading = replace(reading, training_encoding=reading.training_encoding or grid.guessed_encoding, finds_ties=False)
    if roles.group_is_found and roles.group is not None:
        reading = replace(reading, found_group=str(grid.name_of(roles.group)))
    if roles.time:
        reading = replace(reading, time=[str(grid.name_of(column)) for column in roles.time])
    if not grid.has_header and not reading.saved:
        return reading
    labels = [grid.header[column] for column in roles.labels]
    label = labels[0] if len(labels) == 1 else labels or reading.label
    inputs = [str(grid.name_of(column)) for column in roles.inputs]
    return replace(reading, input=inputs, label=label)


def _unique(index: Index) -> Sequence[str]:
    if isinstance(index.names, Lazy):  # These are the numbers of one table's rows.
        return index.names
    seen: Counter[str] = Counter()
    unique = []
    for name in (
        name[:MOST_NAME] if isinstance(item, Text) else name
        for name, item in zip(index.names, index.items, strict=True)
    ):
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return unique
