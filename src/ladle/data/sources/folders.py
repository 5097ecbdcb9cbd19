"""Index a folder: `[wrapper/][split/][class/]...file`, or with the splits inside the classes."""

import contextlib
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ladle.console import log
from ladle.data.index import Index
from ladle.data.lazy import Lazy, taken
from ladle.data.reading import AS_FOUND, NONE, Reading
from ladle.data.sources.listing import Listing
from ladle.data.sources.split_names import SPLIT_NAMES, is_plain_folder, split_of_folder
from ladle.errors import LadleError, counted, listed

UNLABELLED = ("unknown", "unlabeled", "unlabelled")
ANNOTATIONS = re.compile(r"annotations?|labels|masks|ground.?truth|segmentations?|meta(data)?|thumb(nail)?s", re.I)
PORTION = re.compile(r"(fold|part|batch|chunk|shard|split)[ _-]?\d+|(.*[_-])?part[ _-]?\d+", re.IGNORECASE)


def index_folder(files: Listing, reading: Reading = AS_FOUND) -> Index:
    index = _by_folders(files)
    if pattern := label_pattern(reading, index.names):
        return labelled_by(index, pattern)
    if reading.force_labels or (reading.classes and set(index.classes) <= set(reading.classes)):
        return index
    if aside := [name for name in index.classes if re.fullmatch(r"_.+_", name)]:
        log.warning(f"Leaving out {listed(aside)}, whose name marks it as no class. data.force_labels=true keeps it.")
        index = replace(index.only([label not in aside for label in index.labels]), filtered=[])
    question = _advice(files[0].name)
    if not _are_classes(index.classes):
        doubt = f"Its folders ({listed(index.classes)}) do not look like classes."
        question = f"{doubt} If they are, set data.force_labels=true. Otherwise: {question}"
        index = replace(index, labels=[""] * len(index))
    return replace(index, how_to_label=question)


def _are_classes(names: Collection[str]) -> bool:
    """Not if they only say what kind of files they hold, or number the portions of a data set."""
    is_general = [is_plain_folder(name) or ANNOTATIONS.fullmatch(name) or PORTION.fullmatch(name) for name in names]
    return not names or not all(is_general)


def _advice(file: str) -> str:
    mark = next(iter(re.findall(r"[_. -]", file.rpartition(".")[0])), "_")
    pattern = f"^([^{mark}]+)"
    return (
        "Put each class in its own folder, add a table of files and labels, "
        f"or take the labels from names such as {file} with data.label='{pattern}'."
    )


def label_pattern(reading: Reading, names: Sequence[str]) -> re.Pattern[str] | None:
    """`data.label`, if it is a regular expression with a group that finds something in the files' names."""
    if isinstance(reading.label, str) and reading.label != NONE:
        with contextlib.suppress(re.error):
            pattern = re.compile(reading.label)
            if pattern.groups and any(_found_in(name, pattern) for name in names):
                return pattern
    return None


def labelled_by(index: Index, pattern: re.Pattern[str]) -> Index:
    return replace(index, labels=[sys.intern(_found_in(name, pattern)) for name in index.names])


def _found_in(path: str, pattern: re.Pattern[str]) -> str:
    """A pattern with a slash is for the whole path, and any other for the file's name."""
    found = pattern.search(path if "/" in pattern.pattern.replace("[^/]", "") else path.rpartition("/")[2])
    return "_".join(filter(None, found.groups())) if found else ""


def _by_folders(files: Listing) -> Index:
    # macOS stores accented names decomposed. Composed, they match the same names from any other system.
    compose = partial(unicodedata.normalize, "NFC")
    numbers: dict[str, int] = {}
    folder_of = np.fromiter((numbers.setdefault(name.rpartition("/")[0], len(numbers)) for name in files.names), int)
    # The first file of each folder stands for all of them.
    paths = [compose(name).split("/") for name in taken(files.names, np.unique(folder_of, return_index=True)[1])]
    root, depth = files.root, 0
    while _shared_folder(paths) and any(len(path) > 2 for path in paths) and paths[0][0].lower() not in SPLIT_NAMES:
        root, paths, depth = root / files.names[0].split("/")[depth], [path[1:] for path in paths], depth + 1
    names = Lazy(lambda name: compose(name).split("/", depth)[-1], files.names)

    tops, by_top = [path[0] if len(path) > 1 else "" for path in paths], defaultdict(list)
    for top, path in zip(tops, paths, strict=True):
        by_top[top].append(path)
    places = {top: place for place, top in enumerate(by_top)}
    top_of = np.array([places[top] for top in tops], int)[folder_of]
    splits, left_out = _split_folders(root, by_top, lambda top: taken(names, np.flatnonzero(top_of == places[top])))
    skips = {top: _wrappers(top, by_top[top], split) for top, split in splits.items()}
    labels = [next(iter(path[skips.get(top, 0) : -1]), "") for top, path in zip(tops, paths, strict=True)]

    of_folders = [splits.get(top, "") for top in tops] if splits else _splits_inside_classes(paths)

    rows = np.argsort(top_of, kind="stable")
    rows = rows[~np.isin(top_of[rows], [places[top] for top in left_out])]
    is_as_listed = np.array_equal(rows, np.arange(len(files)))
    return Index(
        str(root),
        names if is_as_listed else taken(names, rows),
        files if is_as_listed else taken(files, rows),
        list(taken(labels, folder_of[rows])),
        list(taken(of_folders, folder_of[rows])),
        [""] * len(rows),
        root=root,
    )


def _splits_inside_classes(paths: list[list[str]]) -> list[str]:
    """Return each path's split in a layout such as `cat/train/1.jpg`, which every class has to follow."""
    found = [split_of_folder(path[1]) or "" if len(path) > 2 else "" for path in paths]
    trained = {path[0] for path, split in zip(paths, found, strict=True) if split == "train"}
    return found if trained == {path[0] for path in paths if len(path) > 1} else [""] * len(paths)


def _shared_folder(paths: list[list[str]], depth: int = 0) -> str | None:
    tops = {path[depth] if len(path) > depth + 1 else None for path in paths}
    return tops.pop() if len(tops) == 1 else None


def _wrappers(top: str, paths: list[list[str]], split: str) -> int:
    """How many folders lie above the classes: the split's own, and any such as the inner one of `train/train/`."""
    depth = 1
    while (name := _shared_folder(paths, depth)) and (
        name == top
        or (is_plain_folder(name) and split_of_folder(name) in (None, "test"))
        or (split == "test" and name.lower() in UNLABELLED)
    ):
        depth += 1
    return depth


def _split_folders(
    root: Path, by_top: dict[str, list[list[str]]], names_in: Callable[[str], Sequence[str]]
) -> tuple[dict[str, str], set[str]]:
    """The split of each top folder that is one, and the top folders to leave out."""
    splits = {top: split for top in by_top if (split := split_of_folder(top))}
    others = sorted(by_top.keys() - splits.keys())
    if not splits or not others:
        return splits, set()
    nested = {
        top for top in splits if any(len(path) > _wrappers(top, by_top[top], splits[top]) + 1 for path in by_top[top])
    }
    beside = [name for top in others for name in ([top] if top else names_in(top))]
    if others == [""] or ("train" in splits.values() and len(set(splits.values())) > 1):
        log.warning(f"Leaving out what lies beside the splits: {listed(beside)}.")
        return splits, set(others)
    if nested:
        raise LadleError(
            f"{root} has split folders ({listed(splits)}) beside other folders ({listed(beside)}). "
            "Move those into a split, or out of the data."
        )
    # `train` beside `bus` is a class, and Val and Dev are people. But nobody has a class named test.
    tests = {top for top, split in splits.items() if split == "test"}
    for top in sorted(tests):
        log.warning(f"Leaving out {top}/, whose {counted(len(names_in(top)), 'item')} have no labels.")
    return {}, tests


def grouped(index: Index, grouping: str) -> Index:
    """With each item's group: its folder, or what a regular expression finds in its file name."""
    try:
        pattern = re.compile(grouping)
    except re.error as error:
        raise LadleError(f"data.group should be 'subfolder' or a regular expression: {error}.") from error

    def group(name: str) -> str:
        folder, _, file = name.rpartition("/")
        if grouping == "subfolder":
            return f"{folder}/"
        if not (found := pattern.search(file)):
            raise LadleError(f"data.group={grouping} does not match the file name of {name}.")
        return "/".join(found.groups("")) or found[0]

    return replace(index, groups=[sys.intern(group(name)) for name in index.names])
