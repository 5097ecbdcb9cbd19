"""Find the files that a table's cells name."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath
from urllib.parse import parse_qs, unquote

from ladle.data.sources.listing import Listing
from ladle.data.sources.masks import find_masks
from ladle.data.sources.split_names import is_plain_folder, split_of_folder
from ladle.errors import LadleError, listed
from ladle.media import media_files, walk


class Finder:
    """A cell is a path from `root`, the end of one with or without its extension, or a path from another machine.

    Unless it is `thorough`, it searches only the folders with names such as `images` or `train`.
    """

    def __init__(
        self, root: Path, thorough: bool = True, labels: Iterable[str] = (), only_in_root: bool = False
    ) -> None:
        self.only_in_root = only_in_root
        self.root, self.thorough, self.labels = root, thorough, {label.casefold() for label in labels}

    @cached_property
    def _by_name(self) -> dict[tuple[str, ...], list[tuple[list[str], Path]]]:
        """By a name alone, and by its folder and name."""
        if self.thorough:
            files = list(walk(self.root))
        else:
            near = sorted(self.root.iterdir())
            files = [file for top in near if top.is_dir() and is_plain_folder(top.name) for file in walk(top)]
            files += [file for file in near if file.is_file()]
        found: dict[tuple[str, ...], list[tuple[list[str], Path]]] = defaultdict(list)
        for file in media_files(files, "any"):
            *folders, name = _parts("/".join(file.parts[len(self.root.parts) :]))
            for key in {name, name.rpartition(".")[0] or name}:
                found[key,].append((folders, file))
                found["".join(folders[-1:]), key].append((folders, file))
        return found

    @cached_property
    def _splits(self) -> set[str | None]:
        folders = {folder for files in self._by_name.values() for folders, _ in files for folder in folders}
        return set(map(split_of_folder, folders))

    def _is_anothers(self, folders: list[str], split: str, label: str) -> bool:
        """Whether a file of the right name belongs to another class or split. Each often numbers its files from 1."""
        splits = set(filter(None, map(split_of_folder, folders)))
        is_strict = "test" in splits or split in self._splits
        of_other_split = bool(split and splits) and split not in splits and is_strict
        return of_other_split or (bool(label and self.labels & set(folders)) and label.casefold() not in folders)

    @cached_property
    def _masks(self) -> set[Path]:
        return {mask for mask, _ in find_masks(Listing.of(self.root))}

    def path_of(self, cell: str) -> Path:
        """Return the path that a cell spells out. With `only_in_root`, that is its last name alone."""
        path = cell.replace("\\", "/")
        return self.root / (PureWindowsPath(path).name if self.only_in_root else path)

    def find(self, cell: str, split: str = "", label: str = "", is_mask: bool = False) -> Path | None:
        """Return the file that a cell names. Of a photo and its mask, it is the one that `is_mask` asks for."""
        if len(files := self.candidates(cell, split, label)) > 1:
            files = [file for file in files if (file in self._masks) == is_mask] or files
        if len(files) > 1:
            raise LadleError(f"'{cell}' could be any of {listed(files, 3)}. Set data.root to the right folder.")
        return files[0] if files else None

    def candidates(self, cell: str, split: str = "", label: str = "") -> list[Path]:
        """Return the files that fit a cell as it is, or else as a URL, such as Label Studio's `/files/?d=a%20b.png`."""
        if (files := self._fitting(cell, split, label)) or not re.search(r"%\w\w|\?", cell):
            return files
        path, _, query = cell.partition("?")
        return self._fitting(parse_qs(query).get("d", [unquote(path)])[0], split, label)

    def _fitting(self, cell: str, split: str, label: str) -> list[Path]:
        if not cell:
            return []
        if os.path.isfile(direct := self.path_of(cell)):  # noqa: PTH113  # It takes any text.
            return [direct]
        *given, name = _parts(cell) or [""]
        keys = [(given[-1], name), ("", name)] if given else [(name,)]
        fitting = [
            (folders, file)
            for key in keys
            for folders, file in self._by_name.get(key, [])
            if (_ends_alike(given, folders) if given else not self._is_anothers(folders, split, label))
        ]

        def fit(folders: list[str]) -> tuple[int, bool, bool]:
            return min(len(given), len(folders)), split in map(split_of_folder, folders), label.casefold() in folders

        best = max((fit(folders) for folders, _ in fitting), default=None)
        return [file for folders, file in fitting if fit(folders) == best]


def _parts(path: str) -> list[str]:
    parts = unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")]


def _ends_alike(given: list[str], folders: list[str]) -> bool:
    """`cat/1.jpg` must never be taken for `dog/1.jpg`."""
    return all(a == b for a, b in zip(reversed(given), reversed(folders), strict=False))
