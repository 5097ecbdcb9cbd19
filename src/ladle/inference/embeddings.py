"""The codec of another model's embeddings: `data.encoder`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ladle.data.codecs import Codec, SavedFiles
from ladle.data.codecs.registry import CODECS
from ladle.data.codecs.vectors import VectorCodec
from ladle.data.items import Array, Item
from ladle.data.store.parallel import chunked
from ladle.files import Json
from ladle.tensors import prepare, to_array

if TYPE_CHECKING:
    from ladle.inference import Model


@dataclass(frozen=True, kw_only=True)
class EmbeddingCodec(VectorCodec):
    """Decoding a raw item ends with the encoder, and where that has an inverse, vectors are shown through it."""

    modality = "embedding"

    weights: str  # The digest of the encoder.
    encoder: "Model" = field(compare=False, repr=False)

    @property
    def source(self) -> Codec:
        return self.encoder.codec.source

    @property
    def made(self) -> Codec:
        return self.encoder.codec.made if self.encoder.invertible else self

    def decode_all(self, items: Sequence[Item]) -> tuple[Array, list[str]]:
        model, codes, errors = self.encoder, [], []
        for chunk in chunked(items, model.pass_size):
            stored, why = model.codec.decode_all(chunk)
            codes.append(
                model.apply(lambda batch: model.net.embed(prepare(model.codec, batch)), torch.from_numpy(stored))
            )
            errors += why
        return torch.cat(codes).float().numpy() * (np.array(errors) == "")[:, None], errors

    def save(self, folder: Path) -> None:
        self.encoder.write(folder / "encoder")

    @classmethod
    def from_json(cls, content: Json, kept: SavedFiles) -> Codec:
        """A checkpoint's hyperparameters come without the encoder, and then its embeddings are plain vectors."""
        if (encoder := kept.encoder()) is None:
            return VectorCodec.from_json({key: value for key, value in content.items() if key != "weights"}, kept)
        return super().from_json({**content, "encoder": encoder}, kept)


CODECS[EmbeddingCodec.modality] = EmbeddingCodec  # The data layer knows no models, so it cannot list this one.


def encoders_of(codec: Codec) -> list["Model"]:
    """Return the models that an item passes through, the last first."""
    return [codec.encoder, *encoders_of(codec.encoder.codec)] if isinstance(codec, EmbeddingCodec) else []


def from_source(codec: Codec, stored: Tensor) -> Tensor:
    """Turn items as the codec's `source` stores them into the net's input."""
    if isinstance(codec, EmbeddingCodec):
        stored = codec.encoder.net.embed(from_source(codec.encoder.codec, stored))
    return prepare(codec, stored)


def to_source(codec: Codec, batch: Tensor) -> Tensor:
    """Turn a batch like the net's input back towards raw items, as far as the encoders have inverses."""
    if isinstance(codec, EmbeddingCodec) and codec.encoder.invertible:
        return to_source(codec.encoder.codec, codec.encoder.invert(batch))
    return batch


@to_array.register
def _through_the_decoder(codec: EmbeddingCodec, batch: Tensor) -> Array:
    if not codec.encoder.invertible:
        return batch.float().numpy(force=True)
    return to_array(codec.made, codec.encoder.apply(partial(to_source, codec), batch.float()))
