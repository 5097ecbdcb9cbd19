"""What a request may cost once it is decoded. A small file can hold gigabytes of pixels or hours of sound."""

import contextlib
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from starlette.exceptions import HTTPException

from ladle.data import Codec, Item, Text
from ladle.data.codecs.image import pixels
from ladle.data.codecs.image.tiled import TiledCodec
from ladle.data.codecs.sound import recordings
from ladle.data.items import BadItem, Inputs

MOST = {
    "pixels": 200_000_000,
    "pixels in one image": 64_000_000,
    "pixels to send back": 16_000_000,
    "tiles": 1_000,
    "seconds of sound": 600,
    "sound samples": 64_000_000,
    "characters": 1_000_000,
    "bytes of JSON": 16_000_000,
    "rows": 100_000,
    "bytes in an unpacked workbook": 200_000_000,
}


def require_within(amount: float, unit: str) -> None:
    if amount > MOST[unit]:
        raise HTTPException(
            413, f"A request may have up to {MOST[unit]:,} {unit}, and this has at least {amount:,.0f}."
        )


def check_inputs(items: Sequence[Item], codec: Codec, draws_each: bool) -> None:
    """Refuse inputs by their headers alone. With `draws_each`, a picture of each input's own size is sent back."""
    total = Counter[str]()
    for item in items:
        with contextlib.suppress(BadItem):  # It gets a row with its error.
            total.update(_cost(item, codec, draws_each))
        for unit, amount in total.items():
            require_within(amount, unit)


def check_outputs(count: int, codec: Codec) -> None:
    """Refuse to make more items than can be sent back."""
    if codec.modality == "sound":
        require_within(count * getattr(codec, "seconds", 0), "seconds of sound")
    elif codec.modality == "image":
        require_within(count * math.prod(codec.shape[1:]), "pixels to send back")


def _cost(item: Item, codec: Codec, draws_each: bool) -> dict[str, int]:
    if isinstance(item, Inputs):
        total = Counter[str]()
        for name, part in item.items():
            with contextlib.suppress(BadItem):  # It is a gap, and the other inputs are still decoded.
                total.update(_cost(part, codec.inputs[name], draws_each))
        return total
    if isinstance(item, Text):
        return {"characters": len(item)}
    if not isinstance(item, Path) or not item.is_file():
        return {}
    if codec.modality == "text":
        return {"characters": item.stat().st_size}
    if codec.modality == "sound":
        with recordings.opened(item) as sound:
            seconds = math.ceil(sound.frames / sound.samplerate)
            return {"seconds of sound": seconds, "sound samples": sound.frames * sound.channels}
    with pixels.opened(item) as image:
        width, height = image.size
    require_within(area := width * height, "pixels in one image")
    tiles = len(codec.boxes((height, width))) if isinstance(codec, TiledCodec) else 1
    return {"pixels": area, "pixels to send back": area * draws_each, "tiles": tiles}
