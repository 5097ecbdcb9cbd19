"""The codec of another model's embeddings: `data.encoder`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ladle.data.codecs import Codec, SavedFiles
from ladle.data.codecs.vectors import VectorCodec
from ladle.data.items import Array, Item
from ladle.data.store.parallel import chunked
from ladle.files import Json

if TYPE_CHECKING:
    from ladle.inference import Model


@dataclass(frozen=True, kw_only=True)
class EmbeddingCodec(VectorCodec):
    """Decoding a raw item ends with the encoder, and where that has an inverse, vectors are shown through it."""

    modality = "embedding"

    weights: str  # The digest of the encoder.
    encoder: "Model" = field(compare=False, repr=False)

    @property
    def encoders(self) -> list["Model"]:
        return [self.encoder, *self.encoder.codec.encoders]

    @property
    def made(self) -> Codec:
        return self.encoder.codec.made if self.encoder.invertible else self

    def decode_all(self, items: Sequence[Item]) -> tuple[Array, list[str]]:
        model, codes, errors = self.encoder, [], []
        for chunk in chunked(items, model.pass_size):
            stored, why = model.codec.decode_all(chunk)
            codes.append(
                model.apply(lambda batch: model.net.embed(model.codec.prepare(batch)), torch.from_numpy(stored))
            )
            errors += why
        return torch.cat(codes).float().numpy() * (np.array(errors) == "")[:, None], errors

    def from_source(self, stored: Tensor) -> Tensor:
        return self.prepare(self.encoder.net.embed(self.encoder.codec.from_source(stored)))

    def to_source(self, batch: Tensor) -> Tensor:
        return self.encoder.codec.to_source(self.encoder.invert(batch)) if self.encoder.invertible else batch

    def to_array(self, batch: Tensor) -> Array:
        if not self.encoder.invertible:
            return super().to_array(batch)
        return self.made.to_array(self.encoder.apply(self.to_source, batch.float()))

    def save(self, folder: Path) -> None:
        self.encoder.write(folder / "encoder")

    @classmethod
    def from_json(cls, content: Json, kept: SavedFiles) -> Codec:
        """A checkpoint's hyperparameters come without the encoder, and then its embeddings are plain vectors."""
        if (encoder := kept.encoder()) is None:
            return VectorCodec.from_json({key: value for key, value in content.items() if key != "weights"}, kept)
        return super().from_json({**content, "encoder": encoder}, kept)
