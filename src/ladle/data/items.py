"""Raw items, before decoding: a file or a stretch of one, a row of an array, a PIL image, a text, or a subject."""

import hashlib
import io
import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ladle.data.lazy import Lazy
from ladle.errors import LadleError
from ladle.files import digest
from ladle.media import has_media_suffix

Array: TypeAlias = NDArray[Any]


class BadItem(LadleError):
    """One item cannot be decoded. The others may be sound."""


class Stack:
    """An array with one item to a row: vectors, or images, which are turned to N x H x W x C."""

    def __init__(self, array: Array, name: str) -> None:
        if array.dtype.kind not in "biuf":
            raise LadleError(f"{name} should hold numbers, not values of type {array.dtype}.")
        if not 2 <= array.ndim <= 4 or not array.size:
            raise LadleError(
                f"{name} has shape {array.shape}. Give vectors (N x D) or images (N x H x W, with or without channels)."
            )
        if array.ndim == 3:
            array = array[..., None]
        elif array.ndim == 4 and _has_channels_first(array.shape):
            array = array.transpose(0, 2, 3, 1)
        self.array, self.name = np.asarray(array), name

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The least and the greatest finite value."""
        blocks = np.array_split(self.array, self.array.size // 2**24 + 1)
        finite = (block[np.isfinite(block)] if block.dtype.kind == "f" else block for block in blocks)
        ends = [float(end) for block in finite if block.size for end in (block.min(), block.max())]
        return min(ends, default=0.0), max(ends, default=0.0)

    @cached_property
    def stamp(self) -> str:
        content = hashlib.sha256(f"{self.array.dtype} {self.array.shape}".encode())
        for block in np.array_split(self.array, self.array.size // 2**24 + 1):
            content.update(np.ascontiguousarray(block).data)
        return content.hexdigest()[:16]

    def rows(self) -> Sequence["Item"]:
        return Lazy(partial(Row, self), range(len(self.array)))


def _has_channels_first(shape: tuple[int, ...]) -> bool:
    first, last = shape[1], shape[3]
    return last not in (1, 3) and (first in (1, 3) or first < last)


class Row(NamedTuple):
    stack: Stack
    number: int

    @property
    def values(self) -> Array:
        return self.stack.array[self.number]


class Member(NamedTuple):
    """This is a file that lies inside a shard. Until it has been read, `content` is the function that reads it."""

    name: str
    modality: str
    hash: str
    content: bytes | Callable[[], bytes]

    def __str__(self) -> str:
        return self.name

    def open(self, mode: Literal["rb"]) -> io.BufferedReader:
        return io.BufferedReader(io.BytesIO(self.content if isinstance(self.content, bytes) else self.content()))


File: TypeAlias = Path | Member


class Window(NamedTuple):
    path: File
    start: float  # In seconds.


class Text(str):
    """A string that is the item itself, and not its path."""

    __slots__ = ()


class Subject(NamedTuple):
    """The one thing that is meant in an item that may show several, such as a face in a photo."""

    whole: "Item"
    place: tuple[float, ...]  # In the codec's own terms.
    error: str = ""  # Why there is none.
    others: int = 0  # How many more the item shows.
    agrees: bool = True  # With the other items that have its label.


VALUES = "the other columns"  # The name of the input that holds a row's values, beside its texts and files.


class Inputs(dict[str, "Item"]):
    """An item that has several inputs, such as a photo and its caption, by their names."""


class TableRow(Inputs):
    """These are the inputs of a table's row: its files, its texts, and as `VALUES` all else. A gap is an empty text."""


Item: TypeAlias = File | Window | Row | Image.Image | Text | Subject | Inputs


def as_items(values: Sequence[object]) -> list[Item]:
    """Strings are paths if most have the extension of a picture, a sound or a text file, and otherwise texts."""
    are_paths = sum(isinstance(value, str) and has_media_suffix(value) for value in values) > len(values) / 2

    def item(value: object) -> Item:
        if isinstance(value, os.PathLike) or (are_paths and isinstance(value, str)):
            return Path(value)
        return value if isinstance(value, Image.Image) else Text(value if isinstance(value, str) else "")

    return [item(value) for value in values]


def stamp(item: Item) -> str:
    """Text that changes whenever the item does, and is cheaper to get than its content."""
    if isinstance(item, Subject):
        return f"{stamp(item.whole)} {item.place} {item.error}"
    if isinstance(item, Inputs):
        return " ".join(map(stamp, item.values()))
    if isinstance(item, Row):
        return f"{item.stack.stamp} {item.number}"
    if isinstance(item, Path):
        try:
            status = item.stat()
        except OSError:
            return f"{item.absolute()} unreadable"
        return f"{item.absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return content_hash(item)


def content_hash(item: Item) -> str:
    if isinstance(item, Subject):
        return content_hash(item.whole)
    if isinstance(item, Inputs):
        return digest(" ".join(map(content_hash, item.values())))
    if isinstance(item, Row):
        return digest(item.values.tobytes())
    if isinstance(item, Path):
        try:
            with item.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
        except OSError:
            return ""
    if isinstance(item, Member):
        return item.hash
    if isinstance(item, Window) and isinstance(item.path, Member):
        return digest(f"{item.path.hash} {item.start}")
    if isinstance(item, Text | Window):
        return digest(str(item))
    return digest(f"{item.mode} {item.size} {item.getpalette()}".encode() + item.tobytes())
