"""Files that are whole or absent, the format number inside them, and the cache they may live in."""

import codecs
import contextlib
import csv
import functools
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import IO, Any, TypeGuard

from ladle.console import log
from ladle.errors import LadleError, RunFailed

FORMAT = 3
# It also matches after apostrophes, so that one can always be taken off again. The last four signs are full-width.
FORMULA = re.compile(
    r"'*(?![-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\Z)([\t\r]|\s*[-+=@\uff0d\uff0b\uff1d\uff20])", re.ASCII
)

Json = dict[str, Any]  # The content of a JSON file, or an object inside one.


class CannotWrite(RunFailed):
    pass


def cache_dir(*parts: str) -> Path:
    import platformdirs

    folder = Path(os.environ.get("LADLE_CACHE") or platformdirs.user_cache_dir("ladle")).expanduser().joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unusable_cache(folder, error.strerror) from error
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        raise unusable_cache(folder, "it is read-only, or another user's")
    return folder


def unusable_cache(place: Path, why: str | None) -> LadleError:
    return LadleError(f"Cannot use the cache {place}: {why}. Set LADLE_CACHE to another.")


def is_url(path: object) -> TypeGuard[str]:
    return isinstance(path, str) and bool(re.match(r"[a-z][a-z0-9+]+://", path))


def existing(path: str | os.PathLike[str]) -> Path:
    found = Path(path).expanduser()
    if not os.fspath(path) or not found.exists():
        raise LadleError(f"There is no file or folder '{path}'.")
    return found


def digest(data: bytes | bytearray | str) -> str:
    """A short hash of bytes, or of text."""
    return hashlib.sha256(data.encode(errors="surrogatepass") if isinstance(data, str) else data).hexdigest()[:16]


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A temporary name beside `path`. The file or folder made there takes its place only if the block succeeds."""
    draft = path.with_name(f".{digest(path.name)}-{uuid.uuid4().hex[:12]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if draft.is_dir() and path.is_dir():  # No system renames one folder onto another.
            old = path.rename(draft.with_suffix(".old.partial"))
            draft.rename(path)
            shutil.rmtree(old)
        else:
            draft.replace(path)
    except OSError as error:
        raise CannotWrite(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with contextlib.suppress(OSError):
            draft.unlink()


def clear_partial(folder: Path, name: str | None = None) -> None:
    """Remove what killed writers left of one name, or of any. The caller must be the only writer."""
    for leftover in list(folder.glob(f".{digest(name) if name else ''}*.partial")):
        if leftover.is_dir():
            shutil.rmtree(leftover, ignore_errors=True)
        else:
            leftover.unlink(missing_ok=True)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for an atomic write. A device or a pipe is written to as it is."""
    if path.is_char_device() or path.is_fifo():
        with path.open("wb") as file:
            yield file
        return
    with staged(path) as draft, draft.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def optional_write() -> Iterator[None]:
    """Warn and go on if a file that is only to look at cannot be written, as on Windows while Excel has it open."""
    try:
        yield
    except CannotWrite as error:
        _warn_once(f"{error} Going on without it.")


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


def write_text(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode(errors="surrogateescape"))


def for_spreadsheet(cell: object) -> object:
    """Put an apostrophe before a text that a spreadsheet would run as a formula. Numbers stay as they are."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def from_spreadsheet(cell: str) -> str:
    """Undo `for_spreadsheet`."""
    return cell[1:] if cell and cell[0] == "'" and FORMULA.match(cell) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], spreadsheet: bool = True) -> None:
    with writing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file, "surrogateescape"))
        writer.writerows(map(for_spreadsheet, row) if spreadsheet else row for row in chain([header], rows))


def read_csv(path: Path, spreadsheet: bool = True) -> Iterator[dict[str, str]]:
    """Return the rows of a table that `write_csv` wrote, with the cells that it was given."""
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        rows = ([*map(from_spreadsheet, row)] if spreadsheet else row for row in csv.reader(file) if row)
        header = next(rows, [])
        yield from (dict(zip_longest(header, row)) for row in rows)


def write_json(path: Path, content: Mapping[str, object]) -> None:
    write_text(path, json.dumps({"format": FORMAT, **content}, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Json:
    try:
        content = json.loads(path.read_text(encoding="utf-8", errors="surrogateescape"))
    except (OSError, ValueError) as error:
        raise LadleError(f"{path} is missing or damaged: {error}") from error
    check_format(content, path)
    return content


def check_format(content: object, path: Path) -> None:
    found = content.get("format") if isinstance(content, dict) else None
    if not isinstance(found, int):
        raise LadleError(f"{path} is damaged, or was not written by Ladle: it has no format number.")
    if found > FORMAT:
        raise LadleError(f"{path} has format {found}, and this Ladle reads up to {FORMAT}. Upgrade Ladle.")
