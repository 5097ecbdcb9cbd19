"""A codec turns a raw item into arrays. Each modality has its own."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, ClassVar, Literal, NamedTuple, Self

import numpy as np

from ladle.data.codecs.tiles import Tiles
from ladle.data.items import Array, BadItem, Item
from ladle.data.table import Column
from ladle.errors import LadleError
from ladle.files import Json
from ladle.settings import Count, Positive, Share, defaults

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

DATA = defaults("data/files")
STATISTICS_VALUES = 2**23

# What a net gets: channels x height x width from 0 to 1, a sequence of symbols, or numbers on any scale.
Layout = Literal["planes", "tokens", "vector"]


class SavedFiles(NamedTuple):
    """This locates the files that `Codec.save` wrote. A checkpoint's hyperparameters come without them."""

    folder: Path | None = None
    encoder: Callable[[], object] = lambda: None


class Decoded(NamedTuple):
    """Each subject, such as a face, gets a row, with an item's most prominent first. An item with none keeps one."""

    rows: Array  # These say which item each subject is from.
    places: Array  # N x `Codec.place_length`. A place starts with its box: left, top, width and height.
    stored: Array
    errors: list[str]


@dataclass(frozen=True, kw_only=True)
class Framing:
    """These settings say how items of any size are brought to one size."""

    size: Count | str | None = None
    max_size: Count = DATA["max_size"]
    fit: Literal["pad", "stretch", "crop"] = DATA["fit"]
    crop: Count | Share | str | None = None
    length: Positive | None = None
    rate: Count | None = None

    def refuse(self, modality: str, *keys: str) -> None:
        if given := [f"data.{key}" for key in keys if getattr(self, key) is not None]:
            raise LadleError(f"{' and '.join(given)} cannot be used on {modality}s, which this data is. Set to null.")


@dataclass(frozen=True, kw_only=True)
class Codec(ABC):
    """A codec is inferred from the training data and saved with the model, so training and inference decode alike."""

    modality: ClassVar[str]
    variant: ClassVar[str] = ""  # It is set for a codec that comes with a pretrained model.
    layout: ClassVar[Layout]
    free_axes: ClassVar[tuple[int, ...]] = (0,)  # These axes of a stored batch may have any size in ONNX.
    suffix: ClassVar[str] = ""  # The files that `write` makes end in this.
    method: ClassVar[Json] = {}  # What `decode` does beyond the fields, for programs that redo it.
    place_length: ClassVar[int] = 0  # The numbers that locate a subject, where an item may show several.
    no_subject: ClassVar[str | None] = None  # This is the error for a readable item that shows no subject.

    shape: tuple[int, ...]  # This is the shape of one item as the net takes it, channels first.
    mean: tuple[float, ...] = ()  # This and `std` are per channel, over the training split.
    std: tuple[float, ...] = ()
    preprocess: Json | None = None  # The user's function on a batch.

    @classmethod
    def infer(cls, sample: Sequence[Item], framing: Framing) -> Self:
        """Return a codec that suits some training items, and log what was found. A variant is made by its net."""
        raise NotImplementedError

    @classmethod
    def typical(cls, sample: Sequence[Item]) -> dict[str, float]:
        """Return the numbers by which a general recipe limits its candidates."""
        return {}

    @classmethod
    def kind(cls, typical: dict[str, float]) -> str:
        """Return the word by which a general recipe picks its candidates."""
        return f"{cls.modality}s"

    @classmethod
    @abstractmethod
    def measure(cls, item: Item) -> dict[str, float]:
        """Return an item's sizes before decoding, by name, or raise `BadItem`."""

    @classmethod
    def sizes(cls, sample: Sequence[Item]) -> Array:
        """Return a row of sizes for each item that can be measured."""
        sizes, problem = [], ""
        for item in sample:
            try:
                sizes.append([*cls.measure(item).values()])
            except BadItem as error:
                problem = problem or f"{item} ({error})"
        if not sizes:
            raise LadleError(f"None of the {cls.modality}s can be read, such as {problem}.")
        return np.array(sizes)

    def fitted(self, train: Callable[[int], Iterable[Array]]) -> Self:
        """Return the codec with statistics of the net's inputs. `train(n)` yields the inputs of up to n items."""
        sample = np.concatenate(list(train(max(64, STATISTICS_VALUES // math.prod(self.shape)))))
        values = np.moveaxis(sample, 1, -1).reshape(-1, sample.shape[1])
        mean, std = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
        std[std <= 1e-7 * np.abs(mean)] = 1
        return replace(self, mean=tuple(mean.tolist()), std=tuple(std.tolist()))

    @cached_property
    def scratch(self) -> dict[object, object]:
        """A place for what other layers derive from this codec, such as its copies on a device."""
        return {}

    @property
    def plain(self) -> "Codec":
        """Ladle's own codec for such items. Baselines, pictures and the search for copies use it with any net."""
        return self

    @property
    def inputs(self) -> dict[str, "Codec"]:
        """The codec of each of an item's inputs, by name. Most items have only one."""
        return {"input": self}

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns of the training table, if the items were its rows."""
        return ()

    def for_items(self, train: Sequence[Item]) -> Self:
        """Return this codec with what `decode` has to learn from the training split, such as a table's categories."""
        return self

    # From items to the net

    @abstractmethod
    def blank(self) -> Array:
        """Return an item of zeros, with the shape and type in which items are stored."""

    @abstractmethod
    def decode(self, item: Item) -> Array:
        """Return an item as it is stored, or raise `BadItem`."""

    def decode_all(self, items: Sequence[Item]) -> tuple[Array, list[str]]:
        """Return the decoded items, and an error for each, which is empty on success. A failed item is all zeros."""
        decoded, errors = np.repeat(self.blank()[None], len(items), axis=0), [""] * len(items)
        for position, item in enumerate(items):
            try:
                decoded[position] = self.decode(item)
            except BadItem as error:
                errors[position] = str(error) or "it cannot be decoded"
        return decoded, errors

    def decode_main(self, items: Sequence[Item]) -> Decoded:
        return Decoded(np.arange(len(items)), np.zeros((len(items), 0), np.float32), *self.decode_all(items))

    def decode_subjects(self, items: Sequence[Item]) -> Decoded:
        return self.decode_main(items)

    def trimmed(self, stored: Array) -> Array:
        """Return a batch without any padding that a net can do without."""
        return stored

    def overflows(self, item: Item) -> bool:
        """Say whether decoding cuts off the end of an item that it can read."""
        return False

    def warn_of(self, items: Sequence[Item]) -> None:  # noqa: B027
        """Say what is odd in the inputs of a trained model."""

    def count_cut(self, items: Sequence[Item], errors: Sequence[str]) -> int:
        return sum(self.source.overflows(item) for item, error in zip(items, errors, strict=True) if not error)

    def windows(self, item: Item) -> list[tuple[float, Item]]:
        """Return (start, window) pairs that cover an item, or none unless items can be of any length."""
        return []

    def is_one_item(self, shape: tuple[int, ...]) -> bool:
        """Say whether an array given to a model is a single item, and not a stack of them."""
        return len(shape) == 1

    # From the net to people

    def from_net(self, batch: Array) -> Array:
        """Return a batch like the net's input in the units and layout of stored items."""
        return batch

    def as_items(self, batch: Array) -> Array:
        """Return a batch like the net's input in the form in which users keep such data."""
        return self.from_net(batch)

    def write(self, array: Array, file: IO[bytes]) -> None:
        """Write one item as users keep it, if there is a `suffix`."""
        raise NotImplementedError

    # Through other models, for a codec that decodes with one

    @property
    def source(self) -> "Codec":
        """The codec of the raw items."""
        return self

    @property
    def made(self) -> "Codec":
        """The codec of the items that a generator or a decoder finally makes."""
        return self

    # In a model folder

    def save(self, folder: Path) -> None:  # noqa: B027
        """Write any files that the codec needs beside its JSON."""

    def to_json(self) -> Json:
        variant = {"variant": self.variant} if self.variant else {}
        return {"modality": self.modality, **variant, **fields_to_json(self)}

    @classmethod
    def from_json(cls, content: Json, kept: SavedFiles) -> "Codec":
        return cls(**json_to_fields(content))

    def decode_settings(self) -> Json:
        """Return the fields on which `decode` depends."""
        return {k: v for k, v in self.to_json().items() if k not in ("mean", "std", "vocabulary", "preprocess")}


class PlaneCodec(Codec):
    """This is the base of the codecs for images and spectrograms."""

    layout = "planes"

    def tiles(self, item: Item) -> Tiles:
        """Return the tiles that cover an item, which may be larger than the net's input, or raise `BadItem`."""
        return Tiles.whole(self.decode(item))

    def from_net(self, batch: Array) -> Array:
        return (np.nan_to_num(batch).clip(0, 1) * 255).round().astype(np.uint8).transpose(0, 2, 3, 1)


def fields_to_json(frozen: "DataclassInstance") -> Json:
    values = {field.name: getattr(frozen, field.name) for field in fields(frozen) if field.compare}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}


def json_to_fields(content: Json) -> Json:
    return {k: tuple(v) if isinstance(v, list) else v for k, v in content.items() if k not in ("modality", "variant")}
