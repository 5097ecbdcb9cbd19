"""The codec of sounds, as log-mel spectrograms of a fixed length."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Self

import numpy as np

from ladle.console import log
from ladle.data.codecs import Framing, PlaneCodec
from ladle.data.codecs.sound import recordings
from ladle.data.codecs.sound.mel import DECIBELS, QUIETEST_PEAK, TOP, Mel
from ladle.data.codecs.sound.waves import waves_of
from ladle.data.codecs.tiles import Tiles, spans
from ladle.data.items import Array, BadItem, File, Item, Row, Stack, Window
from ladle.errors import LadleError

USUAL_MOST_RATE = 16_000
USUAL_MOST_SECONDS = 5
MOST_SECONDS = 60
HOP_SECONDS = 0.016


@dataclass(frozen=True, kw_only=True)
class SoundCodec(PlaneCodec):
    modality = "sound"
    suffix = ".wav"
    method = {
        "layout": "N x bands x frames x 1, the highest band first",
        "mono": "the mean of the channels, less its own mean",
        "stft": "centred and zero-padded, a Hann window of 2 hops in an FFT of 4, magnitudes divided by the hop",
        "mel": {"scale": "htk", "top_share_of_rate": TOP, "filters": "triangles of height 1, on power"},
        "levels": {"255": "the peak", "decibels_to_0": DECIBELS, "quietest_peak": QUIETEST_PEAK},
    }

    rate: int
    hop: int

    @classmethod
    def infer(cls, sample: Sequence[Item], framing: Framing) -> Self:
        framing.refuse(cls.modality, "size", "crop")
        if (framing.length or 0) > MOST_SECONDS or not 4_000 <= (framing.rate or 4_000) <= 384_000:
            raise LadleError(f"data.length can be up to {MOST_SECONDS} seconds, and data.rate 4,000 to 384,000 Hz.")
        lengths, rates = cls.sizes(sample).T
        rate = framing.rate or int(np.clip(np.quantile(rates, 0.5, method="lower"), 4_000, USUAL_MOST_RATE))
        seconds, hop = framing.length or min(np.quantile(lengths, 0.99), USUAL_MOST_SECONDS), round(HOP_SECONDS * rate)
        bands, frames = 40 if rate < USUAL_MOST_RATE else 64, 4 * max(2, math.ceil(seconds * rate / hop / 4))
        codec = cls(shape=(1, bands, frames), rate=rate, hop=hop)
        log.info(
            f"Sounds, typically {np.median(lengths):.2g} s at {np.median(rates):,.0f} Hz. The net hears the first "
            f"{codec.seconds:.3g} s up to {codec.mel.top:,.0f} Hz, as {bands} bands x {frames} frames."
        )
        return codec

    @classmethod
    def typical(cls, sample: Sequence[Item]) -> dict[str, float]:
        return {"seconds": float(np.median(cls.sizes(sample)[:, 0]))}

    @classmethod
    def measure(cls, item: Item) -> dict[str, float]:
        if not isinstance(item, File):
            raise BadItem("expected a sound file")
        return dict(zip(("seconds", "rate"), recordings.measure(item), strict=True))

    @cached_property
    def mel(self) -> Mel:
        return Mel(self.rate, self.shape[1], self.hop)

    @property
    def seconds(self) -> float:
        return self.shape[2] * self.hop / self.rate

    def blank(self) -> Array:
        return np.zeros((*self.shape[1:], 1), np.uint8)

    def wave(self, item: Item) -> Array:
        """At the codec's rate, and within -1 to 1. It may be shorter or longer than `seconds`."""
        if isinstance(item, File | Window):
            path, start = item if isinstance(item, Window) else (item, 0.0)
            wave = recordings.read_wave(path, self.rate, start, self.seconds)
        elif isinstance(item, Row) and item.values.ndim == 1:
            wave = item.values
        else:
            raise BadItem(f"expected a sound file, or one channel of samples at {self.rate:,} Hz")
        if not np.isfinite(wave).all():
            raise BadItem("it holds NaN or infinity")
        return (wave / max(1.0, np.abs(wave.astype(np.float64)).max())).astype(np.float32)

    def decode(self, item: Item) -> Array:
        levels = self.mel.spectrogram(self.wave(item), self.shape[2])
        return (255 * levels).round().astype(np.uint8)[..., None]

    def _length(self, item: Item) -> float:
        if isinstance(item, Row):
            return len(item.values) / self.rate
        with contextlib.suppress(BadItem):
            return self.measure(item)["seconds"]
        return 0.0

    def overflows(self, item: Item) -> bool:
        return self._length(item) > self.seconds + 1e-6

    def windows(self, item: Item) -> list[tuple[float, Item]]:
        """End to end. A rest of under a tenth of a window is left out."""
        starts = (np.arange(math.ceil(self._length(item) / self.seconds - 0.1)) * self.seconds).tolist()
        if len(starts) < 2:
            return [(0.0, item)]
        if isinstance(item, Row):
            parts = np.split(item.values, np.arange(1, len(starts) + 1) * self.shape[2] * self.hop)
            return [(at, Row(Stack(part[None], ""), 0)) for at, part in zip(starts, parts[:-1], strict=True)]
        assert isinstance(item, File)
        return [(start, Window(item, start)) for start in starts]

    def tiles(self, item: Item) -> Tiles:
        return self.tiles_by(self.decode, item)

    def tiles_by(self, decode: Callable[[Item], Array], item: Item) -> Tiles:
        """Unlike `windows` they overlap, and the last one ends with the recording, so that none is padded."""
        _, bands, frames = self.shape
        length = max(frames, int(self._length(item) * self.rate / self.hop))
        stretches = spans(length, frames, stretch=1)
        if len(stretches) == 1:
            return Tiles.whole(decode(item))
        parts: list[Item]
        if isinstance(item, Row):
            parts = [Row(Stack(item.values[None, a * self.hop : b * self.hop], ""), 0) for a, b in stretches]
        else:
            assert isinstance(item, File)
            parts = [Window(item, start * self.hop / self.rate) for start, _ in stretches]
        boxes = [((0, bands), stretch) for stretch in stretches]
        return Tiles(np.stack([decode(part) for part in parts]), boxes, (bands, length))

    def as_items(self, batch: Array) -> Array:
        return waves_of(self.mel, batch[:, 0])

    def write(self, array: Array, file: IO[bytes]) -> None:
        import soundfile

        soundfile.write(file, np.nan_to_num(array), self.rate, "PCM_16", format="WAV")
