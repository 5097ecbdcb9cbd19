"""Read a shard through once, and afterwards read single items from it."""

import contextlib
import hashlib
import sys
import zlib
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ladle.data.items import Array
from ladle.data.labels import as_list
from ladle.data.lazy import Strings
from ladle.data.shards import parquet, tar
from ladle.errors import LadleError, RunFailed, first_line
from ladle.files import digest, is_url, writing
from ladle.media import MODALITIES
from ladle.storage.remote import READ_BYTES, File

# Items that lie less than so many bytes apart are read together. A request to a server costs more than a seek.
LOCAL_GAP, REMOTE_GAP = 2**15, 2**20


def is_parquet(file: File) -> bool:
    return file.name.lower().endswith(parquet.SUFFIX)


@contextlib.contextmanager
def reading(file: File) -> Iterator[None]:
    """Name the shard in whatever goes wrong with its content."""
    try:
        yield
    except (OSError, EOFError, ValueError, KeyError, zlib.error) as error:
        raise LadleError(f"The shard {file.url} is damaged: {first_line(error).rstrip('.')}.") from error


@dataclass(frozen=True)
class Shard:
    """It says where the items of one file are. The arrays have an entry for each item."""

    file: File
    input: str  # The field or the column that holds the items.
    keys: Strings
    offsets: Array  # These are places in a tar file, or row groups of Parquet.
    ends: Array  # With a 0 in front, these are the places in a copy that holds only the items.
    hashes: Array
    values: dict[str, list[str]]  # These are the labels and the like, by their fields.

    @classmethod
    def scan(cls, file: File, input: str, others: Sequence[str], copies: Path | None) -> Self:
        """Read a file through. With a folder for `copies`, its items are also written there, end to end."""
        keys, offsets, ends, hashes = list[str](), array("q"), array("q", [0]), bytearray()
        values: dict[str, list[str]] = {name: [] for name in others}
        with reading(file), writing(copies / digest(file.url)) if copies else contextlib.nullcontext() as copy:
            for content, key, offset, own in _samples(file, input, others):
                keys.append(key)
                offsets.append(offset)
                ends.append(ends[-1] + len(content))
                hashes += _hash(content)
                for name, column in values.items():
                    column.append(_as_text(own.get(name)))
                if copy:
                    copy.write(content)
        if "" in keys or len(set(keys)) < len(keys):  # A key has to tell its item from all the others.
            keys = [f"{number}/{key}".rstrip("/") for number, key in enumerate(keys)]
        return cls(file, input, Strings(keys), np.array(offsets), np.array(ends), np.frombuffer(hashes, ">u8"), values)

    def __len__(self) -> int:
        return len(self.offsets)

    def runs(self, numbers: Array, copy: Path | None) -> list[Array]:
        """Cut some items' numbers, in rising order, into the runs that are each read at once."""
        if is_parquet(self.file) and not copy:
            return np.split(numbers, np.flatnonzero(np.diff(self.offsets[numbers])) + 1)
        starts, stops = self._spans(numbers, copy)
        is_far = starts[1:] - stops[:-1] > (REMOTE_GAP if is_url(self.file.url) and not copy else LOCAL_GAP)
        return np.split(numbers, np.flatnonzero(is_far) + 1)

    def read(self, run: Array, copy: Path | None) -> list[bytes]:
        """Return the content of a run of items, from the shard or from its copy, if that is still what was scanned."""
        with reading(self.file):
            if is_parquet(self.file) and not copy:
                whole = parquet.files_of_group(self.file, self.input, group := int(self.offsets[run[0]]))
                contents = [whole[at] for at in run - np.searchsorted(self.offsets, group) if at < len(whole)]
            else:
                (starts, stops), file = self._spans(run, copy), File(str(copy), self.ends[-1]) if copy else self.file
                span = file.read(first := int(starts[0]), int(stops[-1]))
                contents = [span[a:b] for a, b in zip((starts - first).tolist(), (stops - first).tolist(), strict=True)]
        if b"".join(map(_hash, contents)) != self.hashes[run].astype(">u8").tobytes():
            raise RunFailed(f"The shard {copy or self.file.url} has changed since it was first read.")
        return contents

    def _spans(self, numbers: Array, copy: Path | None) -> tuple[Array, Array]:
        starts = (self.ends if copy else self.offsets)[numbers]
        return starts, starts + self.ends[numbers + 1] - self.ends[numbers]


def _samples(file: File, input: str, others: Sequence[str]) -> Iterator[tuple[bytes, str, int, dict[str, object]]]:
    """Yield each item's content, key, offset and other values. A sample that lacks the input has no content."""
    if is_parquet(file):
        groups = np.repeat(np.arange(len(sizes := parquet.group_sizes(file)[:, 0])), sizes).tolist()
        for (content, name, own), group in zip(parquet.samples(file, input, others), groups, strict=True):
            yield content, name, group, own
        return
    alike = MODALITIES.get(f".{input}")  # Some of the photos may be PNGs.
    for sample in tar.samples(file, READ_BYTES):
        entry = sample.get(input) or next(
            (one for name, one in sample.items() if alike and MODALITIES.get(f".{name}") == alike), None
        )
        key, field, offset, content = entry or next(iter(sample.values()))._replace(content=b"")
        yield content, f"{key.removeprefix('./')}.{field}", offset, tar.values_of(sample) if others else {}


def _hash(content: bytes) -> bytes:
    """It is the hash that the item would have as a file of its own."""
    return hashlib.sha256(content).digest()[:8]


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return sys.intern(as_list(value))
    return "" if value is None else sys.intern(str(value).lower() if isinstance(value, bool) else str(value))
