"""Log-mel spectrograms, and the way back to a wave."""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

TOP = 0.42  # The highest frequency, as a share of the rate. Above it, resamplers and encoders each do their own thing.
DECIBELS = 60  # The range below a sound's peak that is kept.
QUIETEST_PEAK = -70  # In decibels of full scale, so that near silence is not blown up.
PHASE_ROUNDS = 48


@dataclass(frozen=True)
class Mel:
    rate: int
    bands: int
    hop: int  # A frame is two hops long.

    @property
    def top(self) -> float:
        return TOP * self.rate

    @cached_property
    def filters(self) -> Tensor:
        """Bands by frequencies: triangles, evenly spaced on the mel scale, the highest first."""
        top = torch.log1p(torch.tensor(self.top / 700))
        edges = 700 * torch.expm1(torch.linspace(0, 1, self.bands + 2) * top)[:, None]
        hertz = torch.linspace(0, self.rate / 2, 2 * self.hop + 1)
        rising, falling = (hertz - edges[:-2]) / edges.diff(dim=0)[:-1], (edges[2:] - hertz) / edges.diff(dim=0)[1:]
        return rising.minimum(falling).clamp(min=0).flip(0)

    def _stft(self, waves: Tensor) -> Tensor:
        window = torch.hann_window(2 * self.hop)
        return torch.stft(waves, 4 * self.hop, self.hop, 2 * self.hop, window, pad_mode="constant", return_complex=True)

    def _istft(self, spectra: Tensor, length: int) -> Tensor:
        return torch.istft(
            spectra, 4 * self.hop, self.hop, 2 * self.hop, torch.hann_window(2 * self.hop), length=length
        )

    def spectrogram(self, wave: Tensor, frames: int) -> Tensor:
        """Bands by frames. 1 is the sound's own peak, and 0 is `DECIBELS` below it, or silence."""
        wave = wave[: frames * self.hop]
        power = (self._stft(F.pad(wave - wave.mean(), (0, frames * self.hop - len(wave)))).abs() / self.hop).square()
        level = 10 * (self.filters @ power[:, :frames]).clamp(min=1e-20).log10()
        return (1 + (level - level.max().clamp(min=QUIETEST_PEAK)) / DECIBELS).clamp(min=0)

    def waves(self, spectrograms: Tensor) -> Tensor:
        """By the fast Griffin-Lim method, which searches for phases that suit the magnitudes."""
        power = 10 ** ((spectrograms.clamp(0, 1) - 1) * DECIBELS / 10) - 10 ** (-DECIBELS / 10)
        spread = self.filters / self.filters.sum(dim=1, keepdim=True)
        magnitudes = F.pad(spread.T @ power.clamp(min=0), (0, 1)).sqrt()
        length = spectrograms.shape[2] * self.hop
        phases = 2 * torch.pi * torch.rand(magnitudes.shape[1:], generator=torch.Generator().manual_seed(0))
        before = torch.zeros(())
        for _ in range(PHASE_ROUNDS):
            rebuilt = self._stft(self._istft(torch.polar(magnitudes, phases.expand_as(magnitudes)), length))
            phases, before = (rebuilt - 0.5 * before).angle(), rebuilt
        waves = self._istft(torch.polar(magnitudes, phases), length)
        return 0.9 * waves / waves.abs().amax(dim=1, keepdim=True).clamp(min=1e-4)
