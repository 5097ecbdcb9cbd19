"""The modality of another model's embeddings: `data.encoder`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ladle.data.codecs.vectors import VectorSpec
from ladle.data.items import Array, Item
from ladle.data.spec import Spec
from ladle.data.store.decoding import chunk_size, chunked


@dataclass(frozen=True, kw_only=True)
class EncodedSpec(VectorSpec):
    """Decoding a raw item ends with the encoder, and where that has an inverse, vectors are shown through it."""

    modality = "embedding"

    weights: str  # The digest of the encoder.
    encoder: Any = field(default=None, compare=False, repr=False)  # A `Model`. It is saved in a folder of its own.

    @property
    def source(self) -> Spec:
        return self.encoder.spec.source

    @property
    def made(self) -> Spec:
        return self.encoder.spec.made if self.encoder.invertible else self

    def decode_all(self, items: Sequence[Item]) -> tuple[Array, list[str]]:
        inner, codes, errors = self.encoder.spec, [], []
        for chunk in chunked(items, chunk_size(inner)):
            stored, why = inner.decode_all(chunk)
            codes.append(self.encoder.apply(self.embed, torch.from_numpy(stored)).float().numpy())
            errors += why
        return np.concatenate(codes) * (np.array(errors) == "")[:, None], errors

    def embed(self, stored: Tensor) -> Tensor:
        return self.encoder.net.embed(self.encoder.spec.prepare(stored))

    def overflows(self, item: Item) -> bool:
        return self.source.overflows(item)

    def windows(self, item: Item) -> list[tuple[float, Item]] | None:
        return self.source.windows(item)

    def thumbnails(self, stored: Array) -> Array:
        return stored[:, None]

    def _decoded(self, batch: Tensor) -> Tensor:
        return self.encoder.apply(self.encoder.net.decode, batch.float())

    def to_array(self, batch: Tensor) -> Array:
        return self.encoder.spec.to_array(self._decoded(batch)) if self.encoder.invertible else super().to_array(batch)

    def draw(self, batch: Tensor) -> Array | None:
        return self.encoder.spec.draw(self._decoded(batch)) if self.encoder and self.encoder.invertible else None
