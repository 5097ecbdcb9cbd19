"""Read WebDataset's tar files, in which neighbouring files with one stem are the fields of a sample.

Only a header's name, size and kind are read. Python's `tarfile` parses every field, which a million items make slow.
"""

import gzip
import json
import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import IO, NamedTuple, cast

from ladle.storage.remote import File

SUFFIXES = ".tar", ".tar.gz", ".tgz"
BLOCK = 512
MOST_PADDING = 2**20
END = bytes(BLOCK)
NAME = re.compile(r"([^.]+(?:\.\d+)*)\.(.+)")  # The key ends at the first dot, but `cat.1.jpg` is no field of `cat`.


class Entry(NamedTuple):
    key: str
    field: str
    offset: int
    content: bytes


def is_compressed(file: File) -> bool:
    return file.name.lower().endswith("gz")


def samples(file: File, buffer: int) -> Iterator[dict[str, Entry]]:
    """Yield each sample's files, by their suffixes."""
    with file.open(buffer) as opened:
        entries = _entries(cast(IO[bytes], gzip.GzipFile(fileobj=opened)) if is_compressed(file) else opened)
        yield from ({one.field: one for one in sample} for _, sample in groupby(entries, lambda one: one.key))


def values_of(sample: Mapping[str, Entry]) -> dict[str, object]:
    """Return a sample's small values: the keys of its JSON, and its texts."""
    content = json.loads(sample["json"].content) if "json" in sample else {}
    texts = {name: one.content.decode().strip() for name, one in sample.items() if name.endswith(("cls", "txt"))}
    return (content if isinstance(content, dict) else {"json": content}) | texts


def _entries(file: IO[bytes]) -> Iterator[Entry]:
    offset, long_name = 0, None
    while (header := file.read(BLOCK)) != END:
        size = int(header[124:136].strip(b"\0 ") or b"0", 8)
        body, kind = file.read(size + -size % BLOCK), header[156:157]
        if len(header) < BLOCK or len(body) < size:
            raise EOFError("it is cut short")
        if kind == b"x":  # These two kinds describe the next file.
            long_name = (found := re.search(rb"\d path=(.*)\n", body)) and found[1]
        elif kind == b"L":
            long_name = body.rstrip(b"\0")
        else:
            if kind in b"0\0":
                folder, slash, name = (long_name or _name_in(header)).decode(errors="replace").rpartition("/")
                if parts := NAME.fullmatch(name):
                    yield Entry(folder + slash + parts[1], parts[2].lower(), offset + BLOCK, body[:size])
            elif kind in b"12":
                raise ValueError("it holds links. Pack it with `tar --dereference --hard-dereference`")
            long_name = None
        offset += BLOCK + len(body)
    if len(rest := file.read(MOST_PADDING)) == MOST_PADDING or rest.strip(b"\0"):
        raise EOFError("it goes on after its end mark")


def _name_in(header: bytes) -> bytes:
    name = header[:100].partition(b"\0")[0]
    return header[345:500].partition(b"\0")[0] + b"/" + name if header[345] and header[262] == 0 else name
