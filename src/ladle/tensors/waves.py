"""From log-mel spectrograms back to waves, by the fast Griffin-Lim method."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.data.codecs.sound.mel import DECIBELS, Mel

PHASE_ROUNDS = 48


def waves_of(mel: Mel, spectrograms: Tensor) -> Tensor:
    """Search for phases that suit the magnitudes."""
    filters, hop, length = torch.tensor(mel.filters), mel.hop, spectrograms.shape[2] * mel.hop
    frames = 4 * hop, hop, 2 * hop, torch.hann_window(2 * hop)
    power = 10 ** ((spectrograms.clamp(0, 1) - 1) * DECIBELS / 10) - 10 ** (-DECIBELS / 10)
    magnitudes = F.pad((filters / filters.sum(dim=1, keepdim=True)).T @ power.clamp(min=0), (0, 1)).sqrt()
    phases = 2 * torch.pi * torch.rand(magnitudes.shape[1:], generator=torch.Generator().manual_seed(0))
    before = torch.zeros(())
    for _ in range(PHASE_ROUNDS):
        waves = torch.istft(torch.polar(magnitudes, phases.expand_as(magnitudes)), *frames, length=length)
        rebuilt = torch.stft(waves, *frames, pad_mode="constant", return_complex=True)
        phases, before = (rebuilt - 0.5 * before).angle(), rebuilt
    waves = torch.istft(torch.polar(magnitudes, phases), *frames, length=length)
    return 0.9 * waves / waves.abs().amax(dim=1, keepdim=True).clamp(min=1e-4)
