"""Follow a pipeline of models, each of which takes the embeddings of the one before, in torch."""

from typing import TYPE_CHECKING, cast

from torch import Tensor

from ladle.data.codecs import Codec
from ladle.runtime.embeddings import EmbeddingCodec
from ladle.tensors import prepare

if TYPE_CHECKING:
    from ladle.inference import Model


def encoders_of(codec: Codec) -> list["Model"]:
    """Return the models that an item passes through, the last first."""
    if not isinstance(codec, EmbeddingCodec):
        return []
    return [cast("Model", codec.encoder), *encoders_of(codec.encoder.codec)]


def from_source(codec: Codec, stored: Tensor) -> Tensor:
    """Turn items as the codec's `source` stores them into the net's input."""
    for encoder in encoders_of(codec)[::-1]:
        stored = encoder.net.embed(prepare(encoder.codec, stored))
    return prepare(codec, stored)


def to_source(codec: Codec, batch: Tensor) -> Tensor:
    """Turn a batch like the net's input back towards raw items, as far as the encoders have inverses."""
    for encoder in encoders_of(codec):
        if not encoder.invertible:
            break
        batch = encoder.functions()["decode"](batch)
    return batch
