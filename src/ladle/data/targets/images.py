"""A mask or another image for each item."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from torch import Tensor

from ladle.console import log, muted
from ladle.data.codecs import Codec, Framing
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.masks import MaskCodec, packed_colours
from ladle.data.index import Index
from ladle.data.items import BadItem, Item
from ladle.data.store import open_store
from ladle.data.targets import Encoded, Target
from ladle.errors import LadleError, listed

MOST_COLOURS = 32


@dataclass(frozen=True)
class Images(Target):
    codec: Codec

    @classmethod
    def infer(cls, index: Index, inputs: Codec, framing: Framing) -> Self:
        """Framed like the inputs. Images that have only a few colours between them are masks."""
        if not isinstance(inputs, ImageCodec):
            raise LadleError(f"data.target is for images, and this data is {inputs.modality}s.")
        sample, (_, height, width) = index.sample(index.target_images), inputs.shape
        if 2 <= len(colours := _colours(sample)) <= MOST_COLOURS:
            log.info(f"The targets are masks, with the colours {listed(f'#{colour:06x}' for colour in colours)}.")
            return cls(
                MaskCodec(shape=(len(colours), height, width), fit=inputs.fit, crop=inputs.crop, colours=colours)
            )
        with muted():
            return cls(ImageCodec.infer(sample, replace(framing, size=f"{height}x{width}")))

    @property
    def are_masks(self) -> bool:
        return isinstance(self.codec, MaskCodec)

    def encode(self, index: Index) -> Encoded:
        store = open_store(index.target_images, self.codec)
        return Encoded(store.array, store.errors, store.hashes)

    def to_tensor(self, stored: Tensor) -> Tensor:
        return self.codec.prepare(stored)


def _colours(sample: Sequence[Item]) -> tuple[int, ...]:
    """It stops counting once there are too many for masks."""
    colours: set[int] = set()
    for item in sample:
        with contextlib.suppress(BadItem, ValueError):
            colours.update(np.unique(packed_colours(item)).tolist())
        if len(colours) > MOST_COLOURS:
            break
    return tuple(sorted(colours))
