"""What the data is. A spec is inferred once from the training data, sizes the net and travels with the model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor

from ladle.data.items import Array, Item
from ladle.settings import Count, Share


@dataclass(frozen=True, kw_only=True)
class Framing:
    """How the user wants items of any size brought to one."""

    size: Count | str | None = None
    max_size: Count = 64
    fit: Literal["pad", "stretch", "crop"] = "pad"
    crop: Count | Share | str | None = None


@dataclass(frozen=True, kw_only=True)
class Spec(ABC):
    """One subclass to a modality. It is the only decoder, so training and inference cannot disagree."""

    modality: ClassVar[str]
    bounded: ClassVar[bool]  # Whether `to_tensor` gives values from 0 to 1.

    shape: tuple[int, ...]  # Of one item as the net takes it, channels first.
    classes: tuple[str, ...] = ()
    integer_labels: bool = False
    mean: tuple[float, ...] = ()  # Of each channel, over the training split.
    std: tuple[float, ...] = ()

    @classmethod
    @abstractmethod
    def infer(cls, sample: Sequence[Item], framing: Framing) -> Self:
        """The spec that suits some training items. It tells the user what it found."""

    @classmethod
    @abstractmethod
    def kind(cls, sample: Sequence[Item]) -> str:
        """The word by which a general recipe picks its preset."""

    @abstractmethod
    def blank(self) -> Array:
        """An item of zeros, with the shape and type in which items are stored."""

    @abstractmethod
    def decode(self, item: Item) -> Array:
        """An item as it is stored. Raises `BadItem`."""

    @abstractmethod
    def to_tensor(self, stored: Tensor) -> Tensor:
        """A batch of stored items as the net's input."""

    @abstractmethod
    def to_array(self, batch: Tensor) -> Array:
        """A batch like the net's input, in the form in which users keep such data."""

    @abstractmethod
    def is_one_item(self, shape: tuple[int, ...]) -> bool:
        """Whether an array given to a model is a single item, and not a stack of them."""

    def spread(self) -> Tensor:
        """`std`, shaped to broadcast over a batch."""
        return torch.tensor(self.std).view(-1, *[1] * (len(self.shape) - 1))

    def scale(self) -> Tensor:
        """The unit in which errors are measured: the full range if there is one, and else the standard deviation."""
        return torch.ones(()) if self.bounded else self.spread()

    def to_json(self) -> dict[str, Any]:
        fields = {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}
        return {"modality": self.modality, **fields}

    def decoding(self) -> dict[str, Any]:
        """The fields on which `decode` depends."""
        return {k: v for k, v in self.to_json().items() if k not in ("classes", "integer_labels", "mean", "std")}
