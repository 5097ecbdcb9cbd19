"""What the data is. A spec is inferred once from the training data, sizes the net and travels with the model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import IO, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ladle import user_code
from ladle.data.items import Array, BadItem, Item
from ladle.errors import LadleError
from ladle.settings import Count, Positive, Share

STATISTICS_VALUES = 2**23
AFTER_DECODING = ("classes", "integer_labels", "mean", "std", "vocabulary", "preprocess", "target")


@dataclass(frozen=True, kw_only=True)
class Framing:
    """How the user wants items of any size brought to one."""

    size: Count | str | None = None
    max_size: Count = 64
    fit: Literal["pad", "stretch", "crop"] = "pad"
    crop: Count | Share | str | None = None
    length: Positive | None = None
    rate: Count | None = None

    def refuse(self, modality: str, *keys: str) -> None:
        if given := [f"data.{key}" for key in keys if getattr(self, key) is not None]:
            raise LadleError(f"{' and '.join(given)} cannot be used on {modality}s, which this data is. Set to null.")


class Linear(NamedTuple):
    """How a linear model sees a modality."""

    name: str
    transformer: Any  # Of scikit-learn, for what `Spec.plain` gives.
    strengths: Sequence[float]  # The values of C to try.


@dataclass(frozen=True, kw_only=True)
class Spec(ABC):
    """One subclass to a modality. It is the only decoder, so training and inference cannot disagree."""

    modality: ClassVar[str]
    bounded: ClassVar[bool] = False  # Whether `to_tensor` gives values from 0 to 1.
    continuous: ClassVar[bool] = True  # Whether it gives amounts, and not symbols.
    augmentations: ClassVar[tuple[str, ...]] = ("noise", "mixup")  # The keys of `augment` that make sense.
    other_view: ClassVar[dict[str, Any]] = {"noise": 0.5}  # The augmentation by which unlabelled items are matched.
    suffix: ClassVar[str] = ""  # Of the files that `save` writes.
    method: ClassVar[dict[str, Any]] = {}  # What `decode` does beyond the fields, for programs that redo it.

    shape: tuple[int, ...]  # Of one item as the net takes it, channels first.
    classes: tuple[str, ...] = ()
    integer_labels: bool = False
    mean: tuple[float, ...] = ()  # Of each channel, over the training split.
    std: tuple[float, ...] = ()
    preprocess: dict[str, Any] | None = None  # The user's function on a batch.
    target: "Spec | None" = None  # Of the masks or target images.

    @classmethod
    @abstractmethod
    def infer(cls, sample: Sequence[Item], framing: Framing) -> Self:
        """The spec that suits some training items. It tells the user what it found."""

    @classmethod
    def kind(cls, sample: Sequence[Item]) -> str:
        """The word by which a general recipe picks its preset."""
        return f"{cls.modality}s"

    @classmethod
    @abstractmethod
    def measure(cls, item: Item) -> dict[str, float]:
        """How large an item is before decoding, by the names of its sizes. Raises `BadItem`."""

    @classmethod
    def sizes(cls, sample: Sequence[Item]) -> Array:
        """A row for each item that can be measured."""
        sizes, problem = [], ""
        for item in sample:
            try:
                sizes.append([*cls.measure(item).values()])
            except BadItem as error:
                problem = problem or f"{item} ({error})"
        if not sizes:
            raise LadleError(f"None of the {cls.modality}s can be read, such as {problem}.")
        return np.array(sizes)

    def fitted(self, training: Callable[[int], Iterable[Tensor]]) -> Self:
        """With what has to be learnt from the training split, of which `training` gives up to so many items."""
        sample = torch.cat(list(training(max(64, STATISTICS_VALUES // math.prod(self.shape)))))
        values = sample.movedim(1, -1).flatten(0, -2).numpy()  # NumPy's sums do not depend on the thread count.
        mean, std = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
        std[std <= 1e-7 * np.abs(mean)] = 1
        return replace(self, mean=tuple(mean.tolist()), std=tuple(std.tolist()))

    # From items to the net

    @abstractmethod
    def blank(self) -> Array:
        """An item of zeros, with the shape and type in which items are stored."""

    @abstractmethod
    def decode(self, item: Item) -> Array:
        """An item as it is stored. Raises `BadItem`."""

    def random(self, count: int, generator: np.random.Generator) -> Array:
        """Stored items of noise, on which two programs can be compared."""
        blank = self.blank()
        values = generator.random((count, *blank.shape))
        return (values * 256 if blank.dtype.kind in "iu" else values).astype(blank.dtype)

    def decode_all(self, items: Sequence[Item]) -> tuple[Array, list[str]]:
        """The items, and for each an error, which is empty where it decoded. One that did not is all zeros."""
        decoded, errors = np.repeat(self.blank()[None], len(items), axis=0), [""] * len(items)
        for position, item in enumerate(items):
            try:
                decoded[position] = self.decode(item)
            except BadItem as error:
                errors[position] = str(error) or "it cannot be decoded"
        return decoded, errors

    def overflows(self, item: Item) -> bool:
        """Whether decoding cuts off the end of an item that it can read."""
        return False

    def count_cut(self, items: Sequence[Item], errors: Sequence[str]) -> int:
        return sum(self.overflows(item) for item, error in zip(items, errors, strict=True) if not error)

    def windows(self, item: Item) -> list[tuple[float, Item]] | None:
        """Where items can be of any length: the parts that cover one, each after its start."""
        return None

    def to_tensor(self, stored: Tensor) -> Tensor:
        """A batch of stored items, in the net's shape and scale."""
        return stored

    def prepare(self, stored: Tensor) -> Tensor:
        """A batch of stored items as the net's input."""
        batch = self.to_tensor(stored)
        if self.preprocess is None:
            return batch
        if isinstance(self._preprocess, torch.nn.Module):
            self._preprocess.to(batch.device)
        if not isinstance(changed := self._preprocess(batch), Tensor) or changed.shape[1:] != batch.shape[1:]:
            raise LadleError(f"data.preprocess has to return a tensor of its input's shape, {tuple(batch.shape)}.")
        return changed

    @cached_property
    def _preprocess(self) -> Callable[[Tensor], Tensor]:
        return user_code.function(self.preprocess or {}, "data.preprocess")

    def is_one_item(self, shape: tuple[int, ...]) -> bool:
        """Whether an array given to a model is a single item, and not a stack of them."""
        return len(shape) == 1

    @property
    def source(self) -> "Spec":
        """The spec of the raw items."""
        return self

    # From the net to people

    @property
    def output(self) -> "Spec":
        """The spec of what a decoder or a generator computes."""
        return self.target or self

    @property
    def made(self) -> "Spec":
        """The spec of what that becomes for the user."""
        return self.output

    def to_array(self, batch: Tensor) -> Array:
        """A batch like the net's input, in the form in which users keep such data."""
        return batch.float().numpy(force=True)

    def save(self, array: Array, file: IO[bytes]) -> None:
        """Write one item of `to_array`, if there is a `suffix`."""
        raise NotImplementedError

    def draw(self, batch: Tensor) -> Array | None:
        """Pictures of a batch, as uint8 N x H x W x C, if it has any."""
        return None

    # For comparing items

    def thumbnails(self, stored: Array) -> Array | None:
        """N x channels x a few values, which a copy of an item nearly shares."""
        return None

    def plain(self, batch: Tensor) -> Array:
        """A batch as a linear model takes it."""
        return batch.flatten(1).numpy()

    def linear(self) -> Linear:
        from sklearn.preprocessing import StandardScaler

        return Linear("linear", StandardScaler(), (1e-3, 1e-2, 1e-1, 1.0))

    def spread(self) -> Tensor:
        """`std`, shaped to broadcast over a batch."""
        return torch.tensor(self.std or [1.0]).view(-1, *[1] * (len(self.shape) - 1))

    def scale(self) -> Tensor:
        """The unit in which errors are measured: the full range if there is one, and else the standard deviation."""
        return torch.ones(()) if self.bounded else self.spread()

    def to_json(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.compare}
        plain = {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}
        return {"modality": self.modality, **plain, "target": self.target and self.target.to_json()}

    def decoding(self) -> dict[str, Any]:
        """The fields on which `decode` depends."""
        return {key: value for key, value in self.to_json().items() if key not in AFTER_DECODING}
