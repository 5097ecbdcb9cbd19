"""The features of a frozen encoder, computed once and kept in the cache."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from ladle.console import progress
from ladle.data import Array, Dataset, chunk_size
from ladle.data.store import cached_rows, store_key
from ladle.files import digest
from ladle.inference import Chunker, has_bf16
from ladle.nets.encoders import Encoder
from ladle.nets.layers import weights_digest

CHUNKS_AT_ONCE = 3  # Each pass casts the weights to bf16, so a larger one is cheaper for each item.


class CachedFeatures(NamedTuple):
    rows: Array  # Of the data set, in rising order.
    values: Array

    def has(self, rows: Array) -> bool:
        return bool(np.isin(rows, self.rows).all())

    def places(self, rows: Array) -> Array:
        return np.searchsorted(self.rows, rows)

    def of(self, rows: Array) -> Array:
        return self.values[self.places(rows)]


def cached_features(
    data: Dataset, rows: Array, encoder: Encoder, device: torch.device, known: CachedFeatures | None = None
) -> CachedFeatures:
    """They are nearly all of such a run's work, so they are computed in bf16 where that is faster."""
    items = f"{store_key([data.index.to_decode[row] for row in rows], data.codec)} {data.codec.preprocess}"
    key = digest(f"{items} {encoder.architecture()} {weights_digest(encoder)} {device.type} {has_bf16(device)}")
    size = CHUNKS_AT_ONCE * chunk_size(data.codec)
    is_known = np.isin(rows, known.rows if known else [])

    def blocks() -> Iterator[Array]:
        apply = Chunker(device, size)
        encoder.to(device)
        with progress("Computing features", int((~is_known).sum())) as meter:
            for start in range(0, len(rows), size):
                some, old = rows[start : start + size], is_known[start : start + size]
                block = np.empty((len(some), encoder.features), np.float32)
                if known:
                    block[old] = known.of(some[old])
                if len(new := some[~old]):
                    with torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
                        block[~old] = apply(encoder.pooled, data.inputs(new)).float().numpy()
                    meter.advance(len(new))
                yield block

    return CachedFeatures(rows, cached_rows(key, len(rows), 4 * encoder.features * len(rows), blocks))
