"""Log-mel spectrograms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ladle.data.items import Array

TOP = 0.42  # The highest frequency, as a share of the rate. Above it, resamplers and encoders each do their own thing.
DECIBELS = 60  # The range below a sound's peak that is kept.
QUIETEST_PEAK = -70  # In decibels of full scale, so that near silence is not blown up.


@dataclass(frozen=True)
class Mel:
    rate: int
    bands: int
    hop: int  # A frame is two hops long.

    @property
    def top(self) -> float:
        return TOP * self.rate

    @cached_property
    def filters(self) -> Array:
        """Bands by frequencies: triangles, evenly spaced on the mel scale, the highest first."""
        edges = 700 * np.expm1(np.linspace(0, np.log1p(self.top / 700), self.bands + 2))
        hertz = np.linspace(0, self.rate / 2, 2 * self.hop + 1)
        return np.array([np.interp(hertz, edges[at : at + 3], [0, 1, 0]) for at in range(self.bands)][::-1], np.float32)

    def spectrogram(self, wave: Array, frames: int) -> Array:
        """Return bands by frames. 1 is the sound's own peak, and 0 is `DECIBELS` below it, or silence."""
        hop, wave = self.hop, wave[: frames * self.hop]
        padded = np.pad(wave - wave.mean(), (hop, frames * hop - len(wave)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop)[::hop] * np.hanning(2 * hop + 1)[:-1]
        power = np.square(np.abs(np.fft.rfft(windows, 4 * hop)) / hop)
        level = 10 * np.log10(np.einsum("bf,tf->bt", self.filters, power.astype(np.float32)).clip(min=1e-20))
        return (1 + (level - max(level.max(), QUIETEST_PEAK)) / DECIBELS).clip(min=0)
