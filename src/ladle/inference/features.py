"""The features of a frozen encoder, computed once and kept in the cache."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array
from ladle.data.items import VALUES
from ladle.data.lazy import taken
from ladle.data.store import cached_rows, store_key
from ladle.files import digest
from ladle.inference.chunks import Chunker, pass_size
from ladle.inference.devices import has_bf16
from ladle.inference.engine import on_stored
from ladle.nets.encoders import Encoder
from ladle.nets.encoders.joint import JointEncoder
from ladle.nets.layers import weights_digest
from ladle.tensors import Dataset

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
    if isinstance(encoder.body, JointEncoder):
        return _joint_features(data, rows, encoder.body, device, known)
    if encoder.is_fixed:  # Such features cost less to compute than to keep.
        apply = Chunker(device, pass_size(data.codec, device))
        parts = on_stored(encoder.to(device).pooled, data, rows, apply, "Computing features")
        return CachedFeatures(rows, torch.cat(list(parts)).numpy())
    items = f"{store_key(taken(data.index.to_decode, rows), data.codec)} {data.codec.preprocess}"
    net = f"{encoder.architecture()} {weights_digest(encoder)} {encoder.features}"
    key = digest(f"{items} {net} {device.type} {has_bf16(device)}")
    is_known = np.isin(rows, known.rows if known else [])

    def pooled(batch: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
            return encoder.pooled(batch).to(encoder.kept_as)

    def blocks() -> Iterator[Array]:
        encoder.to(device)
        apply = Chunker(device, pass_size(data.codec, device) * (CHUNKS_AT_ONCE if device.type == "cpu" else 1))
        computed = chain.from_iterable(
            part.numpy() for part in on_stored(pooled, data, rows[~is_known], apply, "Computing features", key)
        )
        for row, is_old in zip(rows, is_known, strict=True):
            yield known.of(row[None]) if known and is_old else next(computed)[None]
        deque(computed, maxlen=0)  # So that the progress bar closes.

    return CachedFeatures(
        rows, cached_rows(key, len(rows), encoder.kept_as.itemsize * encoder.features * len(rows), blocks)
    )


def _joint_features(
    data: Dataset, rows: Array, joint: JointEncoder, device: torch.device, known: CachedFeatures | None
) -> CachedFeatures:
    """Each text or file has its own entry in the cache, which folds and runs with other columns share."""
    pooled = {}
    for name, part in joint.parts.items():
        own, encoder = data.of_input(name), joint.encoder_of(name)
        is_there, features = ~np.isin(rows, list(own.store.errors)), np.zeros((len(rows), encoder.features), np.float32)
        if is_there.any():
            before = known and CachedFeatures(known.rows, known.values[:, part.features])
            features[is_there] = cached_features(own, rows[is_there], encoder, device, before).values
        pooled[name] = torch.from_numpy(features).to(device), torch.from_numpy(is_there).to(device)
    values = torch.from_numpy(data.of_input(VALUES).store.array[rows]).to(device) if joint.values else None
    return CachedFeatures(rows, joint.to(device).joined(pooled, values).numpy(force=True))
