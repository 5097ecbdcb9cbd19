"""The codec of another model's embeddings: `data.encoder`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ladle.data.codecs import Codec, SavedFiles
from ladle.data.codecs.registry import CODECS
from ladle.data.codecs.vectors import VectorCodec
from ladle.data.items import Array, Item
from ladle.data.store.parallel import chunked
from ladle.files import Json

if TYPE_CHECKING:
    from ladle.runtime.predictor import Predictor


@dataclass(frozen=True, kw_only=True)
class EmbeddingCodec(VectorCodec):
    """Decoding a raw item ends with the encoder, and where that has an inverse, vectors are shown through it."""

    modality = "embedding"

    weights: str  # The digest of the encoder.
    encoder: "Predictor" = field(compare=False, repr=False)

    @property
    def source(self) -> Codec:
        return self.encoder.codec.source

    @property
    def made(self) -> Codec:
        return self.encoder.codec.made if self.encoder.invertible else self

    def decode_all(self, items: Sequence[Item]) -> tuple[Array, list[str]]:
        codes, errors = [], []
        for chunk in chunked(items, self.encoder.engine.size):
            stored, why = self.encoder.codec.decode_all(chunk)
            codes.append(self.encoder.engine("embed", stored))
            errors += why
        return np.concatenate(codes, dtype=np.float32) * (np.array(errors) == "")[:, None], errors

    def as_items(self, batch: Array) -> Array:
        if not self.encoder.invertible:
            return batch
        return self.encoder.codec.as_items(self.encoder.engine("decode", batch, np.zeros(len(batch), np.int64)))

    def save(self, folder: Path) -> None:
        self.encoder.write(folder / "encoder")

    @classmethod
    def from_json(cls, content: Json, kept: SavedFiles) -> Codec:
        """A checkpoint's hyperparameters come without the encoder, and then its embeddings are plain vectors."""
        if (encoder := kept.encoder()) is None:
            return VectorCodec.from_json({key: value for key, value in content.items() if key != "weights"}, kept)
        return super().from_json({**content, "encoder": encoder}, kept)


CODECS[EmbeddingCodec.modality] = EmbeddingCodec  # The data layer knows no models, so it cannot list this one.
