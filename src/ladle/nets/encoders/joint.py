"""`net=joint`: the features of a row's texts, files and values, side by side."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ladle.data import Array, Codec
from ladle.data.codecs.rows import RowCodec
from ladle.data.codecs.table import DATE_PARTS, TableCodec
from ladle.data.items import VALUES
from ladle.errors import LadleError
from ladle.nets.encoders.features import Features
from ladle.nets.layers import Normalize
from ladle.settings import Section
from ladle.tensors.codecs import stored_inputs, to_tensor

if TYPE_CHECKING:
    from ladle.nets.encoders import Encoder

CLIP_STDS = 5
MOST_PIECES = 2000


class ValueFeatures(nn.Module):
    """Give a table's values standardised, and then how far each number has come through each of its quantile bins.

    A linear function of the bins can be any smooth function of a number. Each bin counts by the root of its width,
    so that a penalty on the weights is one on the slope, and the few largest numbers still make a difference.
    """

    starts: Tensor
    slopes: Tensor
    heights: Tensor
    numbers: Tensor

    def __init__(self, codec: TableCodec) -> None:
        super().__init__()
        step = max(2, -(-sum(map(len, codec.quantiles)) // MOST_PIECES))
        edges = [np.unique([*own[::step], own[-1]]) for own in codec.quantiles]
        bins = [(at, *ends) for at, own in enumerate(edges) if len(own) > 2 for ends in pairwise(own)]
        numbers, starts, ends = np.array(bins).reshape(-1, 3).T
        self.normalize = Normalize(codec)
        self.register_buffer("numbers", torch.tensor(numbers).long(), persistent=False)
        self.register_buffer("starts", torch.tensor(starts).float(), persistent=False)
        self.register_buffer("slopes", torch.tensor(1 / (ends - starts)).float(), persistent=False)
        heights = np.sqrt(np.minimum((ends - starts) / np.array(codec.std)[numbers.astype(int)], CLIP_STDS))
        self.register_buffer("heights", torch.tensor(heights).float(), persistent=False)
        places = codec.feature_places
        dates = np.tile(places.numbers[places.dates], len(DATE_PARTS))
        of_places = np.repeat(range(len(codec.table)), [column.width for column in codec.table])
        plain = of_places[np.concatenate([places.numbers, dates, places.gaps, places.categories])]
        self.columns = np.concatenate([plain, plain[numbers.astype(int)]])  # Which one each feature comes from.

    def forward(self, batch: Tensor) -> Tensor:
        pieces = ((batch[:, self.numbers] - self.starts) * self.slopes).clamp(0, 1) * self.heights
        return torch.cat([self.normalize(batch).clamp(-CLIP_STDS, CLIP_STDS), pieces], dim=1)


class Part(NamedTuple):
    """A text or a file has these features. They are 0 where it is missing, and one more feature says whether it is."""

    features: slice
    is_there: int


class JointEncoder(nn.Module):
    """Texts, images and sounds each go through the frozen encoder of their modality."""

    def __init__(self, codec: Codec, sections: Section, build: Callable[[Codec, Section], "Encoder"]) -> None:
        super().__init__()
        if not isinstance(codec, RowCodec):
            raise LadleError(
                "net=joint is for a table that has texts or files beside other columns. Leave net to the recipe."
            )
        self.codec, media = codec, {name: own for name, own in codec.inputs.items() if name != VALUES}
        by_modality = {own.modality: own for own in media.values()}
        self.by_modality = {modality: build(own, sections[modality]) for modality, own in by_modality.items()}
        self.encoders = nn.ModuleDict(self.by_modality)
        if not all(encoder.frozen for encoder in self.by_modality.values()):
            raise LadleError("net=joint keeps its encoders frozen. To train one, use net=hub, which takes one input.")
        self.parts, start = dict[str, Part](), 0
        for name, own in media.items():
            end = start + self.by_modality[own.modality].features
            self.parts[name], start = Part(slice(start, end), end), end + 1
        self.values = ValueFeatures(codec.values) if codec.values and codec.values.features else None
        self.plain_values = slice(start, start + (codec.values.shape[0] if codec.values else 0))
        sizes = [part.is_there + 1 - part.features.start for part in self.parts.values()]
        # For each feature, this is the place among the codec's columns of the one that it comes from.
        self.columns: Array = np.repeat(range(len(media)), sizes)
        if self.values is not None:
            self.columns = np.concatenate([self.columns, len(media) + self.values.columns])
        self.features = len(self.columns)

    def encoder_of(self, name: str) -> "Encoder":
        return self.by_modality[self.codec.inputs[name].modality]

    def forward(self, batch: Tensor) -> Features:
        inputs, pooled = stored_inputs(self.codec, batch), {}
        for name in self.parts:
            (stored, is_there), encoder = inputs[name], self.encoder_of(name)
            if torch.compiler.is_exporting():
                features = torch.where(is_there[:, None], encoder.pooled(to_tensor(encoder.codec, stored)), 0)
            else:
                features = batch.new_zeros(len(batch), encoder.features)
                if is_there.any():
                    features[is_there] = encoder.pooled(to_tensor(encoder.codec, stored[is_there])).float()
            pooled[name] = features, is_there
        return Features(self.joined(pooled, inputs[VALUES][0] if self.values else None))

    def joined(self, pooled: Mapping[str, tuple[Tensor, Tensor]], values: Tensor | None) -> Tensor:
        """Return the features of rows, from those of each text or file, whether it is there, and the stored values."""
        parts = [one for features, is_there in pooled.values() for one in (features, is_there[:, None].float())]
        if self.values is not None and self.codec.values is not None and values is not None:
            parts.append(self.values(to_tensor(self.codec.values, values)))
        return torch.cat(parts, dim=1)
