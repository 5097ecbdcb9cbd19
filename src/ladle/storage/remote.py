"""List and read files by a path, a pattern or a URL. fsspec's libraries find the credentials, and retry."""

import contextlib
import io
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from ladle.console import log
from ladle.errors import LadleError, first_line, listed
from ladle.files import Json, digest, is_url
from ladle.storage import cache

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer
    from fsspec import AbstractFileSystem

BRACES = re.compile(r"\{(\d+)\.\.(\d+)\}|\{([^{}]*,[^{}]*)\}")
EXTRAS = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}
VERSION_KEYS = "ETag", "etag", "blob_id", "mtime", "Last-Modified"
READ_BYTES = 2**24
ATTEMPTS = 5
REQUESTS = 16  # So many are under way at once, to hide how long each takes.


def require_no_secret(url: str, is_location: bool = True) -> None:
    """Refuse a URL that holds credentials, without repeating it. It would be saved in the config, and logged."""
    has_login = re.match(r"\w+://[^/@]*:(?!\d+(/|$))[^@]*@|https?://[^/]*@", url)
    if is_url(url) and (has_login or (is_location and "?" in url)):
        raise LadleError(
            "A URL cannot hold a login or a query, since it is saved and logged. Leave the credentials where the "
            "service's own library finds them, such as AWS_ACCESS_KEY_ID, HF_TOKEN or ~/.netrc."
        )


def file_system(url: str) -> "tuple[AbstractFileSystem, str]":
    """Return the file system that a URL or a path is on, and its name there."""
    import fsspec

    require_no_secret(url)
    scheme = urlsplit(url).scheme if is_url(url) else "file"
    options: dict[str, Json] = {"file": {"auto_mkdir": True}}
    options["http"] = options["https"] = {"get_client": _retrying_client}
    try:
        return fsspec.url_to_fs(url, **options.get(scheme, {}))
    except ImportError as error:
        cure = f"pip install {EXTRAS[scheme]}" if scheme in EXTRAS else first_line(error)
        raise LadleError(f"{scheme}:// needs a library: {cure}") from error
    except ValueError as error:
        raise LadleError(f"Cannot open {url}: {first_line(error)}") from error


async def _retrying_client(**options: object) -> object:
    import aiohttp
    from aiohttp_retry import ExponentialRetry, RetryClient

    failures: set[type[Exception]] = {aiohttp.ClientError, TimeoutError}
    retries = ExponentialRetry(ATTEMPTS, statuses={429}, exceptions=failures)
    client = RetryClient(aiohttp.ClientSession(trust_env=True), retry_options=retries)
    client._connector = client._client.connector  # type: ignore[attr-defined]  # fsspec closes it at the end.
    return client


@contextlib.contextmanager
def reaching(url: str, action: str = "read") -> Iterator[None]:
    """Turn what a storage library raises into a message. Its words may quote a signed URL, whose query is cut off."""
    try:
        yield
    except LadleError:
        raise
    except Exception as error:  # The libraries' errors have no common base.
        cause = error.__cause__ if isinstance(error, FileNotFoundError) and "http" in url[:4] else None
        why = "it is not there" if isinstance(cause or error, FileNotFoundError) else first_line(cause or error)
        raise LadleError(f"Cannot {action} {url}: {re.sub(r'[?][^ ]+', '', why).rstrip('.')}.") from None


class File(NamedTuple):
    url: str  # It is a plain path for a local file.
    size: int
    version: str = ""

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def read(self, start: int, stop: int) -> bytes:
        if start >= (stop := min(stop, self.size)):
            return b""
        with reaching(self.url):
            if not is_url(self.url):
                with Path(self.url).open("rb") as file:
                    file.seek(start)
                    return file.read(stop - start)
            system, path = file_system(self.url)
            content = system.cat_file(path, start=start, end=stop)
        return content[start:stop] if len(content) == self.size else content  # A server may ignore the range.

    def open(self, buffer: int = READ_BYTES) -> IO[bytes]:
        return io.BufferedReader(_Ranges(self), buffer)


class _Ranges(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self.file, self.place = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.place = offset + (0, self.place, self.file.size)[whence]
        return self.place

    def readinto(self, buffer: "WriteableBuffer") -> int:
        content = self.file.read(self.place, self.place + len(view := memoryview(buffer)))
        view[: len(content)] = content
        self.place += len(content)
        return len(content)


def is_pattern(text: str) -> bool:
    return bool(BRACES.search(text) or "*" in text) and not os.path.exists(text)  # noqa: PTH110  # It takes any text.


def expanded(pattern: str) -> list[str]:
    """Return what `{000..099}` and `{a,b}` stand for, as in a shell."""
    if not (found := BRACES.search(pattern)):
        return [pattern]
    first, last, words = found.groups()
    options = words.split(",") if words else (str(n).zfill(len(first)) for n in range(int(first), int(last) + 1))
    return [pattern[: found.start()] + one + rest for one in options for rest in expanded(pattern[found.end() :])]


def files_at(source: str) -> list[File]:
    """Return the files that a path, a folder or a pattern names, in order. Each name in braces has to be there."""
    source = source if is_url(source) else Path(source).expanduser().absolute().as_posix()
    names = expanded(source) if is_pattern(source) else [source]
    with ThreadPoolExecutor(REQUESTS) as pool:
        each = list(pool.map(files_below, names))
    if missing := [name for name, found in zip(names, each, strict=True) if not found]:
        raise LadleError(f"There is no file at {listed(missing, 3)}.")
    return [file for found in each for file in found]


def files_below(name: str) -> list[File]:
    """Return a file itself, or those in a folder or under a wildcard. Hidden ones are left out."""
    system, path = file_system(name)
    with reaching(name), contextlib.suppress(FileNotFoundError):
        system.invalidate_cache()
        found: dict[str, Json]
        if "*" in path:
            found = system.glob(path, detail=True)
        elif (about := system.info(path))["type"] == "file" and about.get("mimetype") != "text/html":
            found = {path: about}
        else:
            found = system.find(path, detail=True)
        shown = (one for one in sorted(found) if "/." not in one[len(path.partition("*")[0]) - 1 :] and "?" not in one)
        return [_file(system, one, found[one], is_url(name)) for one in shown if found[one]["type"] != "directory"]
    return []


def _file(system: "AbstractFileSystem", path: str, about: Json, is_remote: bool) -> File:
    if about.get("size") is None or about.get("islink"):
        about = system.info(path if is_remote else os.path.realpath(path))
    if about.get("size") is None:
        raise LadleError(f"The server does not say how large {path} is. Download it, and give the copy.")
    version = next((str(about[key]) for key in VERSION_KEYS if about.get(key)), "")
    return File(system.unstrip_protocol(path) if is_remote and not is_url(path) else path, about["size"], version)


def common_folder(files: Sequence[File]) -> str:
    """Return the URL of the folder that holds all the files, with its closing slash."""
    levels = zip(*(file.url.split("/")[:-1] for file in files), strict=False)
    return "".join(f"{names[0]}/" for names in takewhile(lambda names: len(set(names)) == 1, levels))


def local_copy(files: Sequence[File]) -> Path:
    """Return a folder with copies of some files, which stays in the cache for as long as this process lives."""
    with cache.entry("unpacked", digest(repr(files))) as entry:
        if not entry.exists():
            top, size = common_folder(files), sum(file.size for file in files)
            cache.require_room(size, f"A copy of {top}")
            log.info(f"Fetching {cache.amount(size)} from {files[0].url if len(files) == 1 else top}")
            with entry.building() as draft:
                download(files, top, draft / "files")
        entry.hold(cache)
        return entry.folder / "files"


def download(files: Sequence[File], top: str, folder: Path) -> None:
    """Copy the files that lie below the URL `top` into a folder."""

    def copy(file: File) -> None:
        if not (path := folder / file.url.removeprefix(top)).resolve().is_relative_to(folder.resolve()):
            raise LadleError(f"{file.url} points outside {top}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with file.open(max(1, min(file.size, READ_BYTES))) as source, path.open("wb") as own:
            shutil.copyfileobj(source, own)
        if path.stat().st_size != file.size:
            raise LadleError(f"{file.url} has changed while it was read.")

    with ThreadPoolExecutor(REQUESTS) as pool:
        list(pool.map(copy, files))
