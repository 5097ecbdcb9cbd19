"""Index a table, or the tables of a data set's splits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ladle.console import log
from ladle.data.index import MOST_NAME, SPLIT_NAMES, Index, Reading, split_in_name
from ladle.data.items import Item, Stack, Text
from ladle.data.labels import are_indicators, entries_of, from_columns, is_list
from ladle.data.sources.tables import formats, names
from ladle.data.sources.tables.finder import Finder
from ladle.data.sources.tables.grid import Grid
from ladle.data.sources.tables.numbers import read_numbers, shown_mark
from ladle.data.sources.tables.roles import RoleFinder, Roles
from ladle.errors import LadleError, listed

IS_VALID = {"true": "val", "1": "val", "false": "train", "0": "train"}  # fastai's column.
NOT_DATA = re.compile(r"submission|^(readme|licen[cs]e|notes?|classes)\b")


def find_tables(files: Sequence[Path]) -> dict[str, Path]:
    """Among the files at the top of a folder, the table of each split, or under '' the one table."""
    tables = [file for file in files if is_table(file) and not NOT_DATA.search(names.plain(file.stem))]
    tables = [table for table in tables if table.suffix.lower() in formats.SUFFIXES] or tables
    by_split: dict[str, list[Path]] = {}
    for table in tables:
        by_split.setdefault(split_of_table(table), []).append(table)
    if "train" in by_split:
        by_split.pop("", None)
    elif "" in by_split:
        by_split[""] = [table for table in by_split[""] if says_labels(table)] or by_split[""]
    for several in (found for found in by_split.values() if len(found) > 1):
        raise SeveralTables(f"There are several tables: {listed(several)}. Give one of them as data.path.")
    return {split: found[0] for split, found in sorted(by_split.items(), key=lambda one: one[0] not in ("", "train"))}


class SeveralTables(LadleError):
    pass


def is_table(file: Path) -> bool:
    return file.suffix.lower() in (*formats.SUFFIXES, ".txt", ".data", "")


def split_of_table(table: Path) -> str:
    return split_in_name(names.plain(table.stem))


def says_labels(table: Path) -> bool:
    return bool({"label", "labels", "annotations"} & set(names.plain(table.stem).split()))


def index_tables(tables: Mapping[str, Path], reading: Reading, origin: str) -> Index:
    """The first table settles the columns. Another one that lacks the labels, as Kaggle's test does, is left out."""
    index = None
    for split, path in tables.items():
        if index is None:
            index = index_table(path, reading, split if len(tables) > 1 else "")
            continue
        assert index.reading is not None
        grid = Grid.read(path, index.reading.names())
        header = set(map(names.plain, grid.header))
        if any(names.plain(name) not in header for name in index.reading.label_names(grid.header)):
            log.info(f"{path.name} has no labels, so it is left out. `ladle predict` can label it.")
        else:
            index.extend(_index_grid(grid, index.reading, split))
    assert index is not None
    return replace(index, origin=origin, names=_unique(index))


def index_table(path: Path, reading: Reading, split: str = "", keep_ids: bool = False) -> Index:
    """With `keep_ids`, items are named by the table's ids even where it names their files."""
    return _index_grid(Grid.read(path, reading.names()), reading, split, keep_ids)


def _index_grid(grid: Grid, reading: Reading, split: str, keep_ids: bool = False) -> Index:
    path = grid.path
    root = Path(reading.root).expanduser() if reading.root else path.parent
    if not root.is_dir():
        raise LadleError(f"There is no folder '{root}', which data.root names.")
    place = split or split_of_table(path)
    roles, blank = RoleFinder(grid, reading, root, place).roles(), ("",) * len(grid.lines)
    groups, ids = (blank if at is None else grid.columns[at] for at in (roles.group, roles.id))
    label_names, label_columns = _label_columns(grid, roles)
    labels = [_tidy(label) for label in from_columns(label_names, label_columns or [blank])]
    splits = [own or split for own in (blank if roles.split is None else _splits(grid, roles.split))]
    finder = Finder(root, labels=labels)

    def files(column: int) -> list[Item]:
        rows = zip(grid.columns[column], splits, labels, strict=True)
        return [finder.find(cell, own or place, label) or root / (cell or "(blank)") for cell, own, label in rows]

    items: list[Item]
    if roles.kind == "files":
        items, shown = files(roles.inputs[0]), list(grid.columns[roles.inputs[0]])
        shown = shown if keep_ids else [cell.replace("\\", "/") for cell in shown]
    elif roles.kind == "text":
        shown = [" ".join(cells).strip() for cells in zip(*(grid.columns[c] for c in roles.inputs), strict=True)]
        items = [Text(text) for text in shown]
    else:
        numbers = read_numbers([grid.columns[column] for column in roles.inputs], grid.delimiter, str(path))
        items, shown = Stack(numbers, str(path)).rows(), [""] * len(numbers)
    rows = (f"{split} row {number}".strip() for number in range(1, len(items) + 1))
    first, second = (ids, shown) if keep_ids else (shown, ids)
    called = [a or b or row for a, b, row in zip(first, second, rows, strict=True)]
    log.info(_about(grid, roles))
    mark = shown_mark([grid.sample(column) for column in roles.inputs]) if roles.kind == "numbers" else ""
    return Index(
        str(path),
        called,
        items,
        labels,
        splits,
        list(groups),
        target_images=[] if roles.target is None else files(roles.target),
        root=root,
        reading=_settled(grid, roles, reading),
        labels_from="table",
        label_names=label_names,
        decimal_mark=mark
        or ("," if grid.delimiter == ";" and any("," in cell for column in label_columns for cell in column) else ""),
        class_order=label_names if are_indicators(label_columns) else (),
        how_to_label=f"Set data.label to one of its columns: {grid.listed()}.",
    )


def _label_columns(grid: Grid, roles: Roles) -> tuple[list[str], Sequence[Sequence[str]]]:
    """With their names. One column of lists such as `[0, 1, 0]` stands for as many columns."""
    columns = [grid.columns[column] for column in roles.labels]
    if len(columns) == 1 and all(map(is_list, columns[0])):
        rows = [entries_of(cell) for cell in columns[0]]
        if len(set(map(len, rows))) == 1 and are_indicators(unlisted := list(zip(*rows, strict=True))):
            return [str(place) for place in range(len(unlisted))], unlisted
    return [_tidy(grid.header[column]).replace('"', "'") for column in roles.labels], columns


def _tidy(label: str) -> str:
    return unicodedata.normalize("NFC", label).replace("\u00a0", " ")


def _splits(grid: Grid, column: int) -> list[str]:
    meanings = {"": "", **(IS_VALID if names.plain(grid.header[column]) == "is valid" else SPLIT_NAMES)}
    for number, cell in zip(grid.lines, grid.columns[column], strict=True):
        if cell.lower() not in meanings:
            raise LadleError(f"{grid.path}, line {number}: the split is '{cell}'. Write train, val or test.")
    return [meanings[cell.lower()] for cell in grid.columns[column]]


def _about(grid: Grid, roles: Roles) -> str:
    others = {role: getattr(roles, role) for role in ("target", "split", "group")}
    parts = [f"label from {grid.listed(roles.labels)}"] if roles.labels else []
    parts += [f"{role} from {grid.header[column]}" for role, column in others.items() if column is not None]
    header = "" if grid.has_header else " and no header, so its columns go by number"
    found = ", ".join([f"{roles.kind} from {grid.listed(roles.inputs)}", *parts])
    return f"{grid.path.name} has {len(grid.lines):,} rows{header}: {found}."


def _settled(grid: Grid, roles: Roles, reading: Reading) -> Reading:
    """With the names of the columns that were found, so that other tables are read by them, in any order."""
    if not grid.has_header:
        return reading
    labels = [grid.header[column] for column in roles.labels]
    label = labels[0] if len(labels) == 1 else labels or reading.label
    inputs = [grid.header[c] if grid.header.count(grid.header[c]) == 1 else str(c + 1) for c in roles.inputs]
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
