"""Where generated items go: into a folder, one `.png` sheet, one `.wav`, a `.csv` table, or an `.npy` array."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ladle.cli.common import add_output
from ladle.console import log
from ladle.errors import LadleError, counted
from ladle.files import require_empty, writing

if TYPE_CHECKING:
    from ladle.data import Array, Codec

MOST_ON_SHEET = 2500


def add_items_output(parser: argparse.ArgumentParser) -> None:
    add_output(
        parser,
        "OUT",
        "a new folder, a .png sheet, a .wav file, a .csv table, or an .npy array",
        media=True,
        required=True,
    )


def write_items(
    path: Path, codec: "Codec", count: int, chunks: Iterable["Array"], names: Iterable[str] | None = None
) -> None:
    import numpy as np

    from ladle.data.codecs.table import TableCodec
    from ladle.data.store import write_rows
    from ladle.media import has_media_suffix
    from ladle.report.sheet import save_png, sheet

    suffix, made = path.suffix.lower(), codec.made
    if suffix == ".npy":
        write_rows(path, count, chunks)
    elif suffix == ".csv" and isinstance(made, TableCodec):
        made.write_table(path, (row for chunk in chunks for row in chunk))
    elif not made.suffix:
        kinds = "a .csv or an .npy file" if made.columns else "an .npy file"
        raise LadleError(f"This model makes {made.modality}s, so the output has to be {kinds}.")
    elif suffix == made.suffix == ".png":
        if count > MOST_ON_SHEET:
            raise LadleError(f"A sheet holds up to {MOST_ON_SHEET:,} images. Write these to a folder or an .npy file.")
        save_png(path, sheet(np.concatenate(list(chunks))))
    elif suffix == made.suffix:
        with writing(path) as file:
            made.write(np.concatenate(list(chunks)).ravel(), file)
    elif suffix == ".npz" or has_media_suffix(path.name):
        raise LadleError(f"Cannot write {suffix}. The output is a folder, one {made.suffix} file, or an .npy array.")
    else:
        folder, items = ItemFolder(path, made), (item for chunk in chunks for item in chunk)
        for name, item in zip(names or _numbers(count), items, strict=True):
            folder.add(name, item)
    log.info(f"Wrote {counted(count, 'item')} to {path}")


def _numbers(count: int) -> Iterator[str]:
    return (str(number).zfill(len(str(count - 1))) for number in range(count))


class ItemFolder:
    """A folder that has to start empty."""

    def __init__(self, path: Path, codec: "Codec") -> None:
        require_empty(path)
        self.path, self.codec, self._taken = path, codec, dict[str, int]()

    @classmethod
    def of_pictures(cls, path: Path) -> Self:
        from ladle.data.codecs.image import ImageCodec

        return cls(path, ImageCodec(shape=()))

    def add_all(self, sources: Iterable[str], items: Iterable["Array"], errors: Iterable[str]) -> "Array":
        """The paths, as a column. An item with an error gets none."""
        import numpy as np

        rows = zip(sources, items, errors, strict=True)
        return np.array(["" if error else str(self.add(source, item)) for source, item, error in rows])

    def add(self, source: str, item: "Array") -> Path:
        """The file is named after its source, and numbered if that name has come before."""
        stem = source.rpartition("[")[2].rstrip("]").replace("/", "-") if source.endswith("]") else Path(source).stem
        name = stem
        while name.lower() in self._taken:
            self._taken[stem.lower()] += 1
            name = f"{stem}-{self._taken[stem.lower()]}"
        self._taken[name.lower()] = 1
        with writing(path := self.path / f"{name}{self.codec.suffix}") as file:
            self.codec.write(item, file)
        return path
