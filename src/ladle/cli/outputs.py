"""Where generated items go: into a folder, onto one `.png` sheet, or into an `.npy` array."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ladle.cli.common import add_output
from ladle.console import log
from ladle.errors import LadleError, counted

MOST_ON_SHEET = 2500


def add_items_output(parser: argparse.ArgumentParser) -> None:
    add_output(parser, "OUT", "a new folder, a .png sheet, or an .npy array")


def write_items(path: Path, spec: Any, count: int, chunks: Iterable[Any], names: Iterable[str] | None = None) -> None:
    import numpy as np

    from ladle.data.store import write_rows
    from ladle.report.sheet import save_png, sheet

    suffix = path.suffix.lower()
    if suffix == ".npy":
        write_rows(path, "Writing", count, chunks)
    elif len(spec.shape) != 3:
        raise LadleError(f"This model makes {spec.modality}s, not images, so the output has to be an .npy file.")
    elif suffix == ".png":
        if count > MOST_ON_SHEET:
            raise LadleError(f"A sheet holds up to {MOST_ON_SHEET:,} images. Write these to a folder or an .npy file.")
        save_png(path, sheet(np.concatenate(list(chunks))))
    elif suffix in (".jpg", ".jpeg", ".npz"):
        raise LadleError(f"Cannot write {suffix}. The output is a folder, a .png sheet, or an .npy array.")
    else:
        folder, images = PictureFolder(path), (image for chunk in chunks for image in chunk)
        for name, image in zip(names or _numbers(count), images, strict=True):
            folder.add(name, image)
    log.info(f"Wrote {counted(count, 'item')} to {path}")


def _numbers(count: int) -> Iterator[str]:
    return (str(number).zfill(len(str(count - 1))) for number in range(count))


class PictureFolder:
    """A folder that has to start empty, so that nothing is overwritten or mixed up."""

    def __init__(self, path: Path) -> None:
        if path.is_file() or (path.is_dir() and any(path.iterdir())):
            raise LadleError(f"{path} is not an empty folder. Choose a new one.")
        self.path, self._taken = path, dict[str, int]()

    def add(self, source: str, pixels: Any) -> Path:
        """The file is named after its source, and numbered if that name has come before."""
        from ladle.report.sheet import picture, save_png

        stem = source.rpartition("[")[2].rstrip("]").replace("/", "-") if source.endswith("]") else Path(source).stem
        name = stem
        while name.lower() in self._taken:
            self._taken[stem.lower()] += 1
            name = f"{stem}-{self._taken[stem.lower()]}"
        self._taken[name.lower()] = 1
        save_png(file := self.path / f"{name}.png", picture(pixels))
        return file
