"""Where generated items go: into a folder, one `.png` sheet, one `.wav`, a `.csv` table, or an `.npy` array."""

import argparse
import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ladle.cli.common import add_output, add_spreadsheet
from ladle.console import log
from ladle.errors import LadleError, counted
from ladle.files import writing
from ladle.outputs import items_output

if TYPE_CHECKING:
    from ladle.data import Array, Codec

MOST_ON_SHEET = 2500


def add_items_output(parser: argparse.ArgumentParser) -> None:
    add_output(parser, "OUT", "a folder, a .png sheet, a .wav file, a .csv table, or an .npy array", required=True)
    add_spreadsheet(parser)


def write_items(
    args: argparse.Namespace, codec: "Codec", count: int, chunks: Iterable["Array"], names: Iterable[str] | None = None
) -> None:
    with items_output(args.output, args.protected) as path:
        _write(path, codec.made, count, chunks, names or _numbers(count), args.spreadsheet is not False)
    log.info(f"Wrote {counted(count, 'item')} to {args.output}")


def _write(
    path: Path, made: "Codec", count: int, chunks: Iterable["Array"], names: Iterable[str], spreadsheet: bool
) -> None:
    import numpy as np

    from ladle.data.codecs.table import TableCodec
    from ladle.data.store import write_rows
    from ladle.media import has_media_suffix
    from ladle.runtime.sheets import save_png, sheet

    suffix = path.suffix.lower()
    if suffix == ".npy":
        write_rows(path, count, chunks)
    elif suffix == ".csv" and isinstance(made, TableCodec):
        made.write_table(path, (row for chunk in chunks for row in chunk), spreadsheet)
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
        for name, item in zip(names, items, strict=True):
            folder.add(name, item)


def _numbers(count: int) -> Iterator[str]:
    return (str(number).zfill(len(str(count - 1))) for number in range(count))


class ItemFolder:
    """A folder that gets a file for each item."""

    def __init__(self, path: Path, codec: "Codec") -> None:
        self.path, self.codec, self._taken = path, codec, dict[str, int]()

    @classmethod
    @contextlib.contextmanager
    def at(cls, folder: Path | None, args: argparse.Namespace, codec: "Codec | None" = None) -> Iterator[Self | None]:
        """Claim the folder that a flag names, if any. Without a codec, it is for pictures."""
        from ladle.data.codecs.image import ImageCodec

        with items_output(folder, args.protected) if folder else contextlib.nullcontext() as path:
            yield cls(path, codec or ImageCodec(shape=())) if path else None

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
