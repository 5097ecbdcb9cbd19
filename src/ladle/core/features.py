"""The features of a frozen encoder, computed once and kept in the cache."""

import hashlib
from collections.abc import Iterator
from typing import Any

import torch

from ladle.data.dataset import Dataset
from ladle.data.decoding import chunk_size
from ladle.data.items import Array
from ladle.data.store import cached_array
from ladle.inference.chunks import Chunker


def cached_features(data: Dataset, rows: Array, encoder: torch.nn.Module, device: torch.device) -> Array:
    key = hashlib.sha256(f"{data.store.key} {encoder.section} {device.type}".encode() + rows.tobytes())
    for weight in encoder.state_dict().values():
        key.update(weight.cpu().numpy().tobytes())

    def blocks(_: dict[str, Any]) -> Iterator[Array]:
        apply = Chunker(device, chunk_size(data.spec))
        encoder.to(device)
        return (apply(encoder, chunk).numpy() for chunk in data.chunks(rows))

    return cached_array(key.hexdigest()[:16], "Computing features", len(rows), blocks)[0]
