"""The features of a frozen encoder, computed once and kept in the cache."""

from collections.abc import Iterator

import torch

from ladle.console import progress
from ladle.data import Array, Dataset, chunk_size
from ladle.data.store import cached_rows
from ladle.files import digest
from ladle.inference import Chunker, has_bf16
from ladle.nets.encoders import Encoder
from ladle.nets.layers import weights_digest


def cached_features(data: Dataset, rows: Array, encoder: Encoder, device: torch.device) -> Array:
    """They are nearly all of such a run's work, so they are computed in bf16 where that is faster."""
    items = f"{data.store.key} {digest(rows.tobytes())} {data.codec.preprocess}"
    key = digest(f"{items} {encoder.architecture()} {weights_digest(encoder)} {device.type} {has_bf16(device)}")

    def blocks() -> Iterator[Array]:
        apply = Chunker(device, chunk_size(data.codec))
        encoder.to(device)
        with progress("Computing features", len(rows)) as meter:
            for chunk in data.chunks(rows):
                with torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
                    features = apply(encoder.pooled, chunk)
                yield features.float().numpy()
                meter.advance(len(chunk))

    return cached_rows(key, len(rows), 4 * encoder.features * len(rows), blocks)
