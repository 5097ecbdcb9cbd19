"""Open a folder: by a table that names its files, by its subfolders, or as the tables or arrays that it holds."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import cast

from ladle.console import log, muted
from ladle.data.index import Index
from ladle.data.reading import NONE, Reading
from ladle.data.sources import arrays
from ladle.data.sources.folders import index_folder, label_pattern
from ladle.data.sources.listing import Listing
from ladle.data.sources.masks import find_masks, is_for_masks
from ladle.data.sources.masks.class_names import class_names
from ladle.data.sources.masks.image_pairs import index_pairs, with_listed_splits
from ladle.data.sources.masks.polygons import index_outlines
from ladle.data.sources.split_names import SPLIT_NAMES, split_in_name, split_of_folder
from ladle.data.sources.tables import formats, names
from ladle.data.sources.tables.grid import Grid
from ladle.data.sources.tables.indexing import Part, index_tables
from ladle.errors import LadleError, NotThere, counted, listed
from ladle.media import modality_of

OTHER_SUFFIXES = (".txt", ".data", ".dat", *(f".{name}" for name in SPLIT_NAMES))
NOT_DATA = re.compile(r"submission|^(readme|licen[cs]e|notes?|classes)\b")
SHARD = re.compile(r"\d+-of-\d+")
MOST_TABLES = 30  # Of one suffix. More than that are the annotations of single files.
LEAST_TEXTS = 10  # Fewer text files are notes, or tables.


class SeveralTables(LadleError):
    pass


def is_table(file: Path) -> bool:
    return file.suffix.lower() in (*formats.SUFFIXES, *OTHER_SUFFIXES, "")


def open_folder(folder: Path, reading: Reading, origin: str) -> Index:
    files = Listing.of(folder)
    if not files:
        raise LadleError(f"{origin} holds no images, sounds, texts, tables or arrays.")
    top = Path(os.path.commonpath([files[0].parent, files[-1].parent]))  # Inside any wrapper folders.
    is_media = files.are_media(None if reading.target is None else "image")
    media = files.only(is_media)
    is_one_class = top != folder and len(media) == len(files)
    if not is_one_class and len(media) < LEAST_TEXTS and all(is_table(file) and file.parent == top for file in media):
        media, is_media = Listing(folder, []), [False] * len(files)
    others = list(files.only([not own for own in is_media]))
    tables = [file for file in others if is_table(file) and modality_of(file) in (None, "text")]
    if media and reading.target is not None:
        index, read = _with_targets(folder, top, media, others, reading, origin)
    elif media:
        index, read = _of_media(folder, top, media, tables, reading, origin)
    elif read := [file for file in files if file.parent == top and file.suffix.lower() in arrays.SUFFIXES]:
        index = arrays.index_files(read, reading, origin)
    else:
        tables = _data_tables([table for table in tables if table.parent == top]) or _data_tables(tables)
        if not tables:
            found = listed((file.relative_to(folder) for file in files), 3)
            raise LadleError(f"{origin} holds no images, sounds, texts, tables or arrays, but only {found}.")
        index, read = _of_tables(top, tables, reading, origin)
    _name_unread(folder, sorted(set(others) - set(read)), "not read as data")
    return index


def _name_unread(folder: Path, files: Sequence[Path], why: str) -> None:
    if files:
        which = listed((file.relative_to(folder).as_posix() for file in files), 5)
        log.info(f"Leaving out {counted(len(files), 'file')} ({why}): {which}.")


def _with_targets(
    folder: Path, top: Path, media: Listing, others: list[Path], reading: Reading, origin: str
) -> tuple[Index, list[Path]]:
    """Index images with their targets: by a table, by files of outlines, or by the names of other images."""
    assert reading.target is not None
    tables = [one for one in others if is_table(one) and modality_of(one) in (None, "text")]
    classes, named = class_names(others)
    is_numbered = bool(classes and classes[0].values)  # Then it lists classes, even if its numbers name images too.
    naming = _naming_files([one for one in _on_top(tables, top) if not (is_numbered and one in named)], media, reading)
    if set(named) & set(naming):
        classes, named = class_names([one for one in others if one not in naming])
    others, by_table, read = [one for one in others if one not in named], None, list[Path]()
    with contextlib.suppress(NotThere):
        by_table, read = _labelled(folder, top, media, naming, reading, origin) if naming else (None, [])
    if by_table and by_table.target_images:
        return replace(by_table, mask_classes=classes), [*read, *named]
    paired = 0
    with contextlib.suppress(LadleError), muted():
        paired = len(index_pairs(folder, media, reading.target))
    if 3 * paired < len(media) and (outlined := index_outlines(folder, media, others, [one.name for one in classes])):
        index, read = outlined
    else:
        index = replace(index_pairs(folder, media, reading.target), mask_classes=classes)
    index, lists = with_listed_splits(index, others)
    if naming and not by_table:
        with contextlib.suppress(LadleError), muted():
            by_table, lists = _labelled(folder, top, media, naming, replace(reading, target=None), origin)
    return _with_ties_of(by_table, index) if by_table else index, [*read, *named, *lists]


def _with_ties_of(table: Index, index: Index) -> Index:
    """Give some images the splits and the groups that a table has for them."""
    rows = {item: row for row, item in enumerate(table.items) if isinstance(item, Path)}
    found = [rows.get(cast(Path, item)) for item in index.items]
    splits, groups = (
        [column[row] if row is not None else "" for row in found] for column in (table.splits, table.groups)
    )
    return replace(index, splits=splits if any(splits) else index.splits, groups=groups)


def _of_media(
    folder: Path, top: Path, media: Listing, tables: list[Path], reading: Reading, origin: str
) -> tuple[Index, list[Path]]:
    """The index, and the tables that it comes from."""
    masks = find_masks(media) if modality_of(media[0]) == "image" else []
    kept = set(filter(is_for_masks, reading.classes))  # A model may have been trained with them as a class.
    masks = [(mask, image) for mask, image in masks if kept.isdisjoint(mask.parent.parts[-2:])]
    if files := {mask for mask, _ in masks}:
        which = listed((file.relative_to(folder).as_posix() for file in sorted(files)), 3)
        log.info(f"Taking {counted(len(files), 'file')} as masks of other images, and not as items: {which}.")
        media = media.only([file not in files for file in media])
    index, read = _labelled(folder, top, media, tables, reading, origin)
    by_image = defaultdict(list)
    for mask, image in masks:
        by_image[image].append(mask)
    return replace(index, masks=dict(by_image)), read


def _labelled(
    folder: Path, top: Path, media: Listing, tables: list[Path], reading: Reading, origin: str
) -> tuple[Index, list[Path]]:
    """By the files' names, by a table, or by their folders."""
    by_folder = index_folder(media, reading)
    if label_pattern(reading, by_folder.names):
        return by_folder, []
    names_columns = bool(reading.input or reading.root) or reading.label not in (None, NONE)
    tables = _naming_files(tables, media, reading) or _data_tables(_on_top(tables, top))
    if not tables:
        if reading.label not in (None, NONE) and not reading.classes and "(" in str(reading.label):
            raise LadleError(f"data.label={reading.label} matches none of the file names, such as {media[0].name}.")
        return by_folder, []
    has_classes = len(by_folder.classes) > 1
    is_main = any(_split_of(table, top) == "train" or _says_labels(table) for table in tables)
    try:
        index, read = _of_tables(top, tables, reading, origin, media)
    except LadleError as error:
        if names_columns or (not has_classes and (is_main or isinstance(error, SeveralTables))):
            raise
        log.warning(f"Going by the folders, and not by a table. {error}")
        return by_folder, []
    if not isinstance(index.items[0], Path):
        is_better = names_columns or (is_main and not has_classes)
    else:
        is_better = names_columns or not has_classes or (is_main and bool(index.classes))
        is_better = is_better or _adds_to(index, by_folder, reading)
    if not is_better:
        which = listed(table.name for table in read)
        log.info(f"Going by the folders, and not by {which}. To go by a table, give it as data.path.")
        return by_folder, read
    listed_files = {file for file in (*index.items, *index.target_images) if isinstance(file, Path)}
    _name_unread(folder, [file for file in media if file not in listed_files], "not labelled by a table")
    return index, read


def _on_top(tables: list[Path], top: Path) -> list[Path]:
    return [table for table in tables if table.parent == top and table.suffix.lower() in formats.SUFFIXES]


def _adds_to(by_table: Index, by_folder: Index, reading: Reading) -> bool:
    """Whether a table with a column that is named as labels are says more than the class folders do."""
    if not any(names.plain(name) in rank for name in by_table.label_names for rank in names.LABELS):
        return False
    if set(by_table.classes) == set(by_folder.classes):
        return any(by_table.splits) and not any(by_folder.splits)
    return set(reading.classes) != set(by_folder.classes)


def _naming_files(tables: list[Path], media: Listing, reading: Reading) -> list[Path]:
    """The tables that have a column of these files, and more than that."""
    if not tables:
        return []
    known, by_suffix = {name.casefold() for file in media for name in (file.name, file.stem)}, defaultdict(list)
    for table in tables:
        by_suffix[table.suffix.lower()].append(table)

    def names_files(table: Path) -> bool:
        with contextlib.suppress(LadleError), muted():
            grid = Grid.read(table, reading)
            columns = (set(cells.sample) for cells in grid.columns)
            return len(grid.header) > 1 and any(
                sum(PurePosixPath(cell.replace("\\", "/")).name.casefold() in known for cell in cells) > len(cells) / 2
                and len(cells) > min(len(grid), 100) / 4
                for cells in columns
            )
        return False

    few = [table for table in tables if len(by_suffix[table.suffix.lower()]) <= MOST_TABLES]
    return [table for table in few if "submission" not in table.stem.lower() and names_files(table)]


def _data_tables(tables: list[Path]) -> list[Path]:
    """Those with the likeliest suffixes, and without notes."""
    tables = [table for table in tables if not NOT_DATA.search(names.plain(table.stem))]
    ranks = ([table for table in tables if table.suffix.lower() in rank] for rank in (formats.SUFFIXES, OTHER_SUFFIXES))
    return next(filter(None, ranks), tables)


def _split_of(table: Path, top: Path) -> str:
    folders = filter(None, map(split_of_folder, table.parts[len(top.parts) : -1]))
    return split_in_name(names.plain(table.name)) or next(folders, "")


def _says_labels(table: Path) -> bool:
    return bool({"label", "labels", "annotations", "y"} & set(names.plain(table.stem).split()))


def _of_tables(
    top: Path, tables: list[Path], reading: Reading, origin: str, media: Sequence[Path] = ()
) -> tuple[Index, list[Path]]:
    """One table for all or one for each split, which may come in shards or with its labels in a second."""
    by_split = defaultdict(list)
    for table in tables:
        by_split[_split_of(table, top)].append(table)
    if "train" in by_split:
        by_split.pop("", None)
    ordered = sorted(by_split.items(), key=lambda one: one[0] not in ("", "train"))
    holders, read = {parent for file in {file.parent for file in media} for parent in (file, *file.parents)}, []

    def parts() -> Iterator[Part]:
        for split, own in ordered:
            for files, grid in _grids(own, reading, bool(media)):
                read.extend(files)
                root = next((parent for parent in grid.path.parents if parent in holders), None)
                yield Part(grid, (split or "train") if len(ordered) > 1 else "", root)

    return index_tables(parts(), reading, origin), read


def _grids(tables: list[Path], reading: Reading, has_media: bool) -> Iterator[tuple[list[Path], Grid]]:
    """Of one split's tables, each with its files."""

    def read(table: Path) -> Grid:
        return Grid.read(table, reading)

    of_labels, rest = [t for t in tables if _says_labels(t)], [t for t in tables if not _says_labels(t)]
    if len({SHARD.sub("", str(table)) for table in tables}) == 1:
        yield from (([table], read(table)) for table in tables)
    elif len(of_labels) == 1 and len((labels := read(of_labels[0])).header) > 1 and (has_media or len(rest) != 1):
        yield of_labels, labels
    elif len(of_labels) == len(rest) == 1:
        words = names.plain(rest[0].stem).split()
        is_text = rest[0].suffix.lower() == ".txt" and not set(names.TEXTS).isdisjoint(words)
        inputs = Grid.of_lines(rest[0], reading.text_encoding) if is_text else read(rest[0])
        yield tables, inputs.with_labels(labels, reading.names())
    else:
        raise SeveralTables(f"There are several tables: {listed(tables)}. Give one of them as data.path.")
