"""Turn log-mel spectrograms back into waves, by the fast Griffin-Lim method."""

import numpy as np

from ladle.data.codecs.sound.mel import DECIBELS, Mel
from ladle.data.items import Array

PHASE_ROUNDS = 48


def waves_of(mel: Mel, spectrograms: Array) -> Array:
    """Search for phases that suit the magnitudes."""
    from scipy import fft

    hop, count = mel.hop, len(spectrograms)
    window = np.hanning(2 * hop + 1)[:-1].astype(np.float32)
    overlap = np.square(window).reshape(2, hop).sum(axis=0)
    power = 10 ** ((spectrograms.clip(0, 1) - 1) * DECIBELS / 10) - 10 ** (-DECIBELS / 10)
    spread = power.clip(min=0).transpose(0, 2, 1) @ (mel.filters / mel.filters.sum(axis=1, keepdims=True))
    magnitudes = np.sqrt(np.pad(spread, ((0, 0), (0, 1), (0, 0))))

    def waves_with(phases: Array) -> Array:
        frames = fft.irfft(magnitudes * phases, workers=-1)[..., : 2 * hop] * window
        return ((frames[:, :-1, hop:] + frames[:, 1:, :hop]) / overlap).reshape(count, -1)

    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(magnitudes.shape[1:], np.float32))
    before = np.zeros((), np.complex64)
    for _ in range(PHASE_ROUNDS):
        padded = np.pad(waves_with(phases), ((0, 0), (hop, hop)))
        frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop, axis=1)[:, ::hop]
        rebuilt = fft.rfft(frames * window, 4 * hop, workers=-1)
        ahead, before = rebuilt - before / 2, rebuilt
        phases = ahead * (1 / np.abs(ahead).clip(min=1e-20))
    waves = waves_with(phases)
    return 0.9 * waves / np.abs(waves).max(axis=1, keepdims=True).clip(min=1e-4)
