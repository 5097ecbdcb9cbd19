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
from ladle.data.items import Item, Text
from ladle.data.labels import MISSING, are_indicators, entries_of, from_columns, is_list
from ladle.data.reading import Reading, checked_weights
from ladle.data.sources.split_names import split_in_name, split_of_folder
from ladle.data.sources.tables import names
from ladle.data.sources.tables.cells import Number
from ladle.data.sources.tables.finder import Finder
from ladle.data.sources.tables.grid import Grid
from ladle.data.sources.tables.numbers import STYLES, Evidence, decimal_mark, read_numbers
from ladle.data.sources.tables.roles import SPLIT_CELLS, RoleFinder, Roles
from ladle.data.sources.tables.ties import read_times
from ladle.data.sources.tables.values import content_of, infer_columns, read_values
from ladle.data.table import Column
from ladle.errors import LadleError, counted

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
        part = part._replace(grid=part.grid.without_idle_rows())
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
    has_only_inputs = bool(labels) and len(grid.header) == len(reading.columns or ())
    return has_only_inputs or any(names.plain(name) not in grid.plain_header for name in labels)


def index_table(part: Part, reading: Reading, keep_ids: bool = False) -> Index:
    """With `keep_ids`, items are named by the table's ids even where it names their files."""
    grid, split = part.grid, part.split
    root = Path(reading.root).expanduser() if reading.root else part.root or grid.path.parent
    if not root.is_dir():
        raise LadleError(f"There is no folder '{root}', which data.root names.")
    place = split or split_in_name(names.plain(grid.path.stem))
    roles, blank = RoleFinder(grid, reading, root, place).roles(), ("",) * len(grid.lines)
    groups, ids = (blank if at is None else grid.columns[at] for at in (roles.group, roles.id))
    label_names, label_columns = _label_columns(grid, roles)
    labels = [_tidy(label) for label in from_columns(label_names, label_columns or [blank])]
    splits = [own or split for own in (blank if roles.split is None else _splits(grid, roles.split))]
    finder, columns = Finder(root, labels=labels), reading.columns

    def files(column: int) -> list[Item]:
        rows = zip(grid.columns[column], splits, labels, strict=True)
        find = partial(finder.find, is_mask=column == roles.target)
        return [find(cell, own or place, label) or root / (cell or "(blank)") for cell, own, label in rows]

    items: Sequence[Item]
    if roles.kind == "files":
        items, shown = files(roles.inputs[0]), list(grid.columns[roles.inputs[0]])
        shown = shown if keep_ids else [cell.replace("\\", "/") for cell in shown]
    elif roles.kind == "text":
        shown = [" ".join(cells).strip() for cells in zip(*(grid.columns[c] for c in roles.inputs), strict=True)]
        items = [Text(text) for text in shown]
    else:
        columns = columns or infer_columns(grid, roles.contents)
        items = read_values(grid, roles.inputs, columns, is_new=bool(reading.columns)).rows()
        shown = [""] * len(items)
    rows = (f"{split} row {number}".strip() for number in range(1, len(items) + 1))
    first, second = (ids, shown) if keep_ids else (shown, ids)
    _describe(grid, roles, reading)
    return Index(
        str(grid.path),
        [str(a or b or row) for a, b, row in zip(first, second, rows, strict=True)],
        items,
        labels,
        splits,
        ["" if roles.group_is_found and group.lower() in MISSING else str(group) for group in groups],
        read_times(grid, roles.time, partial(content_of, grid)).tolist() if roles.time else [],
        [] if roles.weight is None else _weights(grid, roles.weight),
        target_images=[] if roles.target is None else files(roles.target),
        root=root,
        reading=_settled(grid, roles, replace(reading, columns=columns)),
        labels_from="table",
        label_names=label_names,
        decimal_mark=_likely_mark(grid, roles, columns or (), label_columns),
        has_stored_numbers=any(isinstance(cell, Number) for column in label_columns for cell in column[:100]),
        class_order=label_names if are_indicators(label_columns) else (),
        how_to_label=f"Set data.label to one of the columns of {grid.path.name}: {grid.listed()}.",
    )


def _weights(grid: Grid, column: int) -> list[float]:
    cells = grid.columns[column]
    mark = decimal_mark([cells], "," if grid.delimiter == ";" else ".", str(grid.path))
    return checked_weights(read_numbers(cells, mark), lambda row: f"{grid.path}, line {grid.lines[row]}")


def _label_columns(grid: Grid, roles: Roles) -> tuple[list[str], Sequence[Sequence[str]]]:
    """With their names. One column of lists such as `[0, 1, 0]` stands for as many columns."""
    columns = [grid.columns[column] for column in roles.labels]
    if len(columns) == 1 and all(map(is_list, columns[0])):
        rows = [entries_of(cell) for cell in columns[0]]
        if len(set(map(len, rows))) == 1 and are_indicators(unlisted := list(zip(*rows, strict=True))):
            return [str(place) for place in range(len(unlisted))], unlisted
    return [_tidy(grid.header[column]).replace('"', "'") for column in roles.labels], columns


def _tidy(label: str) -> str:
    return unicodedata.normalize("NFC", str(label)).replace("\u00a0", " ")


def _likely_mark(grid: Grid, roles: Roles, columns: Sequence[Column], labels: Sequence[Sequence[str]]) -> str:
    """The decimal mark of the labels, as far as the rest of the table shows it."""
    marked = [at for at, column in zip(roles.inputs, columns, strict=False) if column.style in STYLES]
    if len(proofs := Evidence.of(map(grid.sample, marked[:100])).proofs) == 1:
        return next(iter(proofs))
    return "," if grid.delimiter == ";" and any("," in cell for column in labels for cell in column) else ""


def _splits(grid: Grid, column: int) -> list[str]:
    meanings = {"": "", **(IS_VALID if grid.plain_header[column] == "is valid" else SPLIT_CELLS)}
    for number, cell in zip(grid.lines, grid.columns[column], strict=True):
        if cell.lower() not in meanings:
            raise LadleError(f"{grid.path}, line {number}: the split is '{cell}'. Write train, val or test.")
    return [meanings[cell.lower()] for cell in grid.columns[column]]


def _with_split_folders(index: Index) -> list[str]:
    """Where the tables give no splits, the folders of their files may."""
    if any(index.splits) or index.root is None:
        return index.splits
    root, found = index.root, []
    for item in index.items:
        folders = item.parts[len(root.parts) : -1] if isinstance(item, Path) and item.is_relative_to(root) else ()
        found.append(next(filter(None, map(split_of_folder, folders)), ""))
    return found if "train" in found else index.splits


def _describe(grid: Grid, roles: Roles, reading: Reading) -> None:
    inputs: dict[str, list[int]] = {}
    for column in roles.inputs:
        inputs.setdefault(roles.contents.get(column, roles.kind), []).append(column)
    parts = [f"{kind} from {grid.listed(own)}" for kind, own in inputs.items()]
    others = {role: [at] for role in ("target", "split", "group", "weight") if (at := getattr(roles, role)) is not None}
    parts += [f"{role} from {grid.listed(own)}" for role, own in {"label": roles.labels, **others}.items() if own]
    header = "" if grid.has_header else " and no header, so its columns go by number"
    log.info(f"{grid.path.name} has {counted(len(grid.lines), 'row')}{header}: {'; '.join(parts)}.")
    left_out = [f"{what} ({grid.listed(own)})" for what, own in roles.left_out.items() if own]
    if left_out and reading.columns is None and not reading.input:
        log.info(f"Leaving out the {', and the '.join(left_out)}. data.input chooses the inputs.")


def _settled(grid: Grid, roles: Roles, reading: Reading) -> Reading:
    """With the columns that were found, so that other tables are read by them, in any order."""
    reading = replace(reading, training_encoding=reading.training_encoding or grid.guessed_encoding, finds_ties=False)
    if roles.group_is_found and roles.group is not None:
        reading = replace(reading, found_group=str(grid.name_of(roles.group)))
    if roles.time:
        reading = replace(reading, time=[str(grid.name_of(column)) for column in roles.time])
    if not grid.has_header and roles.kind != "values":
        return reading
    labels = [grid.header[column] for column in roles.labels]
    label = labels[0] if len(labels) == 1 else labels or reading.label
    inputs = [str(grid.name_of(column)) for column in roles.inputs]
    return replace(reading, input=inputs, label=label)


def _unique(index: Index) -> list[str]:
    seen: Counter[str] = Counter()
    unique = []
    for name in (
        name[:MOST_NAME] if isinstance(item, Text) else name
        for name, item in zip(index.names, index.items, strict=True)
    ):
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return unique
