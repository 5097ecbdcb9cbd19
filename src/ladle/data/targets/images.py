"""This target gives each item a mask or another image."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ladle.console import log, muted
from ladle.data.codecs import Codec, Framing
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.masks import MaskCodec, packed_colours, unscaled_levels
from ladle.data.codecs.image.pixels import Levels
from ladle.data.index import Index
from ladle.data.items import BadItem, Item
from ladle.data.store import open_store
from ladle.data.targets import Encoded, Target
from ladle.errors import LadleError, listed

MOST_COLOURS = 32
MOST_FORCED = 256  # A mask is stored as a byte for each pixel.
FEWEST_IN_A_PICTURE = 128  # Photos have more colours between them, even grey ones.


@dataclass(frozen=True)
class Images(Target):
    codec: Codec

    @classmethod
    def infer(cls, index: Index, inputs: Codec, framing: Framing, force_masks: bool) -> Self:
        """Infer a target that is sized like the inputs. Images with only a few colours between them are masks."""
        if not isinstance(inputs, ImageCodec):
            raise LadleError(f"data.target is for images, and this data is {inputs.modality}s.")
        sample, (_, height, width) = index.sample(index.target_images), inputs.shape
        colours, is_flat = _survey(sample, levels := unscaled_levels(sample))
        if force_masks and len(colours) > MOST_FORCED:
            raise LadleError(f"The targets have over {MOST_FORCED} colours, which is the limit for masks.")
        if 2 <= len(colours) <= (MOST_FORCED if force_masks else MOST_COLOURS):
            log.info(f"The targets are masks, with the colours {listed(f'#{colour:06x}' for colour in colours)}.")
            log.info("recipe=segmenter is made for masks, and usually does far better.")
            shape = len(colours), height, width
            return cls(MaskCodec(shape=shape, fit=inputs.fit, crop=inputs.crop, deep_levels=levels, colours=colours))

        if len(colours) > MOST_COLOURS and (is_flat or len(colours) < FEWEST_IN_A_PICTURE):
            log.warning(
                f"The targets look like masks, but have over {MOST_COLOURS} colours, so they are learnt as images. "
                f"For a class to each colour, up to {MOST_FORCED}, set data.force_labels=true. "
                "If JPEG or smoothing has blurred their edges, save them as PNG with the exact colours."
            )
        else:
            log.info("The targets are learnt as images, and not as masks.")
        with muted():
            return cls(ImageCodec.infer(sample, replace(framing, size=f"{height}x{width}")))

    @property
    def are_masks(self) -> bool:
        return isinstance(self.codec, MaskCodec)

    def encode(self, index: Index) -> Encoded:
        store = open_store(index.target_images, self.codec)
        return Encoded(store.array, store.errors, store.hashes)


def _survey(sample: Sequence[Item], levels: Levels | None) -> tuple[tuple[int, ...], bool]:
    """Return the colours, up to too many for masks, and whether most pixels are the same as their neighbour."""
    colours, equal, pixels = set[int](), 0, 0
    for item in sample:
        with contextlib.suppress(BadItem, ValueError):
            packed = packed_colours(item, levels)
            colours.update(np.unique(packed).tolist())
            equal, pixels = equal + int((packed[:, 1:] == packed[:, :-1]).sum()), pixels + packed.size
        if len(colours) > MOST_FORCED:
            break
    return tuple(sorted(colours)), equal > pixels / 2
