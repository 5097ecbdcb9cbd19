"""Index a folder: `[split/][class/]...file`."""

import os
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from ladle.console import log
from ladle.data.index import SPLIT_NAMES, Index
from ladle.errors import LadleError, listed


def walk(folder: Path, suffixes: Collection[str], above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files below a folder, sorted. Hidden ones and runs are left out, and links are followed unless they loop."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise LadleError(f"Cannot list the folder {folder}: {error.strerror}.") from error
    if above and {".lock", "config.yaml"} <= {entry.name for entry in entries}:
        return  # A run's pictures are not data.
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        path = folder / entry.name
        if entry.is_dir():
            yield from walk(path, suffixes, above | {real})
        elif path.suffix.lower() in suffixes:
            yield path


def index_folder(root: Path, files: list[Path]) -> Index:
    # macOS stores accented names decomposed. Composed, they match the same names from any other system.
    paths = [[unicodedata.normalize("NFC", part) for part in file.parts[len(root.parts) :]] for file in files]
    tops = {path[0] for path in paths if len(path) > 1}
    split_folders = {top: SPLIT_NAMES[top.lower()] for top in tops if top.lower() in SPLIT_NAMES}
    has_classes_inside = any(len(path) > 2 for path in paths if path[0] in split_folders)
    others = sorted({path[0] for path in paths} - split_folders.keys())
    if others and "train" not in split_folders.values() and not has_classes_inside:
        split_folders = {}  # Val and Dev are people too.
    if split_folders and others:
        if len(split_folders) > 1 or not tops - split_folders.keys():
            log.warning(f"Leaving out what lies beside the splits: {listed(others)}.")
        elif has_classes_inside:
            raise LadleError(
                f"{root} has split folders ({listed(split_folders)}) beside other folders ({listed(others)}). "
                "Move those into a split, or out of the data."
            )
        else:
            split_folders = {}  # `train` beside `bus` and `car` is a class.

    index = Index(str(root), root=root)
    for file, path in zip(files, paths, strict=True):
        split = split_folders.get(path[0], "")
        if split_folders and not split:
            continue
        folders = path[1:-1] if split else path[:-1]
        index.add(["/".join(path)], [file], folders[:1] or None, split)
    return index
