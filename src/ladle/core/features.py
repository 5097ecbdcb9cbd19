"""The features of a frozen encoder, computed once and kept in the cache."""

from collections.abc import Iterator
from typing import Any

import torch

from ladle.data.dataset import Dataset
from ladle.data.decoding import chunk_size
from ladle.data.items import Array
from ladle.data.store import cached_array
from ladle.files import digest
from ladle.inference.chunks import Chunker
from ladle.nets.layers import weights_digest


def cached_features(data: Dataset, rows: Array, encoder: torch.nn.Module, device: torch.device) -> Array:
    key = digest(f"{data.store.key} {digest(rows.tobytes())} {encoder.section} {weights_digest(encoder)} {device.type}")

    def blocks(_: dict[str, Any]) -> Iterator[Array]:
        apply = Chunker(device, chunk_size(data.spec))
        encoder.to(device)
        return (apply(encoder, chunk).numpy() for chunk in data.chunks(rows))

    return cached_array(key, "Computing features", len(rows), blocks)[0]
