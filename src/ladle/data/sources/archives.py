"""Unpack zip and tar archives into the cache, and never anywhere else."""

import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, cast

from ladle.console import log, progress
from ladle.data.items import BadItem, stamp
from ladle.data.text_files import UNKNOWN, Encoding, decode
from ladle.errors import LadleError, counted, listed
from ladle.files import digest
from ladle.storage import cache

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MOST_BYTES = 500 * 10**9
UTF8_FLAG = 0x800
MOST_FILES = 10_000_000
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, NotImplementedError, RuntimeError)


class Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]] | None  # A link to nowhere, or a device, cannot be opened.


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and path.is_file()


def unpacked(archive: Path, encoding: Encoding = UNKNOWN) -> Path:
    """The folder with an archive's content. It stays in the cache for as long as this process lives."""
    with cache.entry("unpacked", digest(f"{stamp(archive)} {encoding}")) as entry:
        try:
            with archive.open("rb") as file:
                if not entry.exists():
                    _unpack(archive, list(_checked(archive, _members(file, encoding))), entry)
                elif archive.suffix.lower() == ".zip":
                    list(_members(file, encoding))  # To show any guess at the encoding of its names again.
        except (*DAMAGE, OSError, BadItem) as error:
            raise LadleError(f"Cannot unpack {archive}, which may be damaged or encrypted: {error}.") from error
        entry.hold(cache)  # A module lives as long as the process.
        return entry.folder / "files"


def _members(file: IO[bytes], encoding: Encoding) -> Iterator[Member]:
    is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")  # A tar starts with a name, which may be PKLot.
    file.seek(0)
    if is_zip:
        packed = zipfile.ZipFile(file)
        infos = [info for info in packed.infolist() if not info.filename.endswith(("/", "\\"))]
        for info, name in zip(infos, _zip_names(infos, encoding), strict=True):
            is_link = stat.S_ISLNK(info.external_attr >> 16)
            yield Member(name, info.file_size, None if is_link else partial(packed.open, info))
    else:
        tar = tarfile.open(fileobj=file)  # noqa: SIM115  # The caller closes the file beneath it.
        extract = cast(Callable[[tarfile.TarInfo], IO[bytes]], tar.extractfile)  # Of a file, it never gives None.
        for own in (own for own in tar if not own.isdir()):
            yield Member(own.name, own.size, partial(extract, own) if own.isfile() else None)


def _zip_names(infos: list[zipfile.ZipInfo], encoding: Encoding) -> list[str]:
    """Those that are not marked as UTF-8 are in whatever encoding the packing machine had."""
    unmarked = list(dict.fromkeys(i.filename for i in infos if not (i.flag_bits & UTF8_FLAG or i.filename.isascii())))
    text, _, guess, _ = decode("\n".join(unmarked).encode("cp437"), encoding)
    if guess:
        log.warning(f"The list of the archive's files {guess}")
    names = dict(zip(unmarked, text.split("\n"), strict=False))
    return [names.get(info.filename, info.filename) for info in infos]


def _checked(archive: Path, members: Iterator[Member]) -> Iterator[Member]:
    size = 0
    for count, member in enumerate(members, 1):
        size += member.size
        name = member.name.replace("\\", "/").lstrip("/")
        if ".." in name.split("/") or re.match(r"[A-Za-z]:", name):
            raise LadleError(f"{archive} holds '{member.name}', which points outside the archive.")
        if size > MOST_BYTES or count > MOST_FILES:
            limits = f"{cache.amount(MOST_BYTES)} or {MOST_FILES:,} files"
            raise LadleError(f"{archive} unpacks to more than the limit of {limits}. Unpack it yourself.")
        yield member._replace(name=name)


def _unpack(archive: Path, members: list[Member], entry: cache.Entry) -> None:
    size = sum(member.size for member in members)
    cache.require_room(size, f"Unpacking {archive}")
    log.info(f"Unpacking {archive.name} into {cache.amount(size)} in {entry.folder}")
    with entry.building() as draft, progress("Unpacking", len(members)) as meter:
        (draft / "files").mkdir()
        for name, _, open_member in members:
            path = draft / "files" / name
            if open_member and path.resolve().is_relative_to(draft.resolve()):
                path.parent.mkdir(parents=True, exist_ok=True)
                with open_member() as source, path.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
            meter.advance()
    if links := [member.name for member in members if member.open is None]:
        log.warning(f"Leaving out {counted(len(links), 'link')} in {archive.name}: {listed(links, 3)}.")
