"""The features of `net=linear` and `net=trees` are an item's own values, with nothing learnt."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data import Codec
from ladle.data.codecs.inputs import InputsCodec
from ladle.nets.encoders.features import Features
from ladle.nets.layers import PADDING, Normalize
from ladle.tensors import to_tensor
from ladle.tensors.codecs import named_inputs

MOST_VALUES = 3 * 32 * 32
POOLED_FRAMES = 8
CHARACTER_BUCKETS = 127


def flatten(batch: Tensor) -> Tensor:
    """Return a row for each item. An image of more than `MOST_VALUES` values is averaged down to about that many."""
    shrink = math.sqrt(MOST_VALUES / math.prod(map(int, batch.shape[1:])))
    if batch.ndim == 4 and shrink < 1:
        rows, columns = (max(1, round(int(side) * shrink)) for side in batch.shape[2:])
        batch = F.adaptive_avg_pool2d(batch, (rows, columns))
    return batch.reshape(batch.shape[0], -1)


def pooled_frames(batch: Tensor) -> Tensor:
    """Average the part of each spectrogram that is not silence into a few frames, whatever its length."""
    times, edges = torch.arange(batch.shape[3], device=batch.device), torch.arange(POOLED_FRAMES + 1).to(batch)
    ends = (batch.amax(dim=(1, 2)).gt(0) * (times + 1)).amax(dim=1).clamp(min=1)
    edges = ends[:, None, None] * edges / POOLED_FRAMES
    covers = ((times[:, None] >= edges[..., :-1].floor()) & (times[:, None] < edges[..., 1:].ceil())).to(batch)
    return (batch.flatten(1, 2) @ (covers / covers.sum(dim=1, keepdim=True))).flatten(1)


def character_counts(points: Tensor) -> Tensor:
    """Return how often each text has each character, hashed into a vector of length 1."""
    counts = torch.zeros(points.shape[0], CHARACTER_BUCKETS, device=points.device)
    return F.normalize(counts.scatter_add(1, points % CHARACTER_BUCKETS, (points != PADDING).float()))


class Plain(nn.Module):
    """Numbers are standardised, images shrunk, and sounds averaged over time. Several inputs stand side by side."""

    def __init__(self, codec: Codec) -> None:
        super().__init__()
        several = codec.inputs.values() if isinstance(codec, InputsCodec) else ()
        self.codec, self.parts = codec, nn.ModuleList(map(Plain, several))
        self.normalize = Normalize(codec) if codec.layout == "vector" and codec.mean and not several else nn.Identity()
        self.features: int = self(to_tensor(codec, torch.from_numpy(codec.blank()[None]))).pooled.shape[1]

    def forward(self, batch: Tensor) -> Features:
        if self.parts:  # Each input counts alike, however many numbers it has.
            each = zip(self.parts, named_inputs(self.codec, batch).values(), strict=True)
            parts = [part(own).pooled for part, own in each]
            return Features(torch.cat([own / math.sqrt(own.shape[1]) for own in parts], dim=1))
        if self.codec.layout == "tokens":
            return Features(character_counts(batch))
        return Features(pooled_frames(batch) if self.codec.modality == "sound" else flatten(self.normalize(batch)))
