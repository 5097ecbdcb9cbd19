"""A data set that gives its items as tensors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array, Images, Spec, Tags, Target, chunk_size, dataset
from ladle.data.codecs.inputs import InputsCodec
from ladle.data.codecs.tokens import NO_TOKEN
from ladle.data.lazy import taken
from ladle.tensors.codecs import prepare


def as_target(target: Target, stored: Tensor) -> Tensor:
    """Return stored targets as a batch has them."""
    if isinstance(target, Images):
        return prepare(target.codec, stored)
    return stored.float() if isinstance(target, Tags) else stored


class Dataset(dataset.Dataset):
    def inputs(self, rows: Array, device: torch.device | str = "cpu") -> Tensor:
        return prepare(self.codec, torch.from_numpy(self.store.array[rows]).to(device))

    def truth(self, rows: Array) -> Tensor:
        return as_target(self.spec.target, torch.from_numpy(self.stored_targets[rows]))

    def weights(self, rows: Array) -> Tensor:
        return torch.from_numpy(self.item_weights[rows])

    def chunks(self, rows: Array) -> Iterator[Tensor]:
        size = chunk_size(self.codec)
        return (self.inputs(rows[start : start + size]) for start in range(0, len(rows), size))

    def texts(self, rows: Array) -> Iterator[Tensor]:
        """Yield the tokens of some texts in chunks. One that is missing has none."""
        is_missing = torch.from_numpy(np.isin(rows, list(self.store.errors))).split(chunk_size(self.codec))
        return (
            chunk.masked_fill(gaps[:, None], NO_TOKEN)
            for chunk, gaps in zip(self.chunks(rows), is_missing, strict=False)
        )

    def examples(self, most: int) -> Tensor:
        """Return some inputs to show: of the training split, or of the test if that is all there is."""
        return self.inputs(self.sample("train" if "train" in self.splits else "test", most))

    def with_statistics(self) -> Self:
        """Return the data with a codec that has learnt from the training inputs, such as their mean or vocabulary."""
        if isinstance(self.codec, InputsCodec):
            own = {
                name: codec
                if codec.layout == "vector" and not codec.columns
                else self.of_input(name).with_statistics().codec
                for name, codec in self.spec.inputs.items()
            }
            return self.with_codec(replace(self.codec, codecs=own))
        return self.with_codec(
            self.codec.fitted(lambda most: map(Tensor.numpy, self.chunks(self.sample("train", most))))
        )

    def with_fitted_codec(self) -> Self:
        return self.with_codec(self.codec.for_items(taken(self.index.items, self.rows("train")))).with_statistics()

    def fitted(self, keep_codec: bool = False) -> Self:
        """Return the data with a codec and a target that have learnt all they need from the training split."""
        data, train = self if keep_codec else self.with_fitted_codec(), self.rows("train")
        return replace(data, spec=Spec(data.codec, self.spec.target.fitted(self.stored_targets, train)))
