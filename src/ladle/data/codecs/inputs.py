"""The codec of items that have several inputs, of which some are images, sounds or texts."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ladle.data.codecs import Codec, SavedFiles, json_to_fields
from ladle.data.codecs.vectors import VectorCodec
from ladle.data.items import Array, BadItem, Inputs, Item
from ladle.files import Json


@dataclass(frozen=True, kw_only=True)
class InputsCodec(VectorCodec):
    """Each input is decoded by its own codec. They are stored end to end, so an item still travels as one row."""

    variant = "inputs"

    codecs: dict[str, Codec]

    @classmethod
    def of(cls, codecs: Mapping[str, Codec], **others: object) -> Self:
        return cls(shape=(sum(codec.blank().size for codec in codecs.values()),), codecs=dict(codecs), **others)  # type: ignore[arg-type]

    @property
    def inputs(self) -> dict[str, Codec]:
        return self.codecs

    def decode(self, item: Item) -> Array:
        if not isinstance(item, Inputs):  # It may have been decoded already.
            return super().decode(item)
        parts = []
        for name, codec in self.codecs.items():
            try:
                parts.append(codec.decode(item[name]).ravel())
            except BadItem as error:
                raise BadItem(f"its {name}: {error}") from error
        return np.concatenate(parts, dtype=np.float32)

    def save(self, folder: Path) -> None:
        for codec in self.codecs.values():
            codec.save(folder)

    def to_json(self) -> Json:
        return super().to_json() | {"codecs": {name: codec.to_json() for name, codec in self.codecs.items()}}

    @classmethod
    def from_json(cls, content: Json, kept: SavedFiles) -> Codec:
        from ladle.data.codecs.registry import codec_from_json

        codecs = {name: codec_from_json(own, kept) for name, own in content["codecs"].items()}
        return cls(**json_to_fields(content | {"codecs": codecs}))

    def decode_settings(self) -> Json:
        return {name: codec.decode_settings() for name, codec in self.codecs.items()}
