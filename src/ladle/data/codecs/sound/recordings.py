"""Open a sound file as one channel at a given rate."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ladle.data.items import Array, BadItem

MOST_HOURS = 24
RATES = (1_000, 768_000)
MARGIN_SECONDS = 0.05  # Read beyond the end of a window, so that resampling does not fade it out.


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Any]:
    import soundfile

    try:
        with path.open("rb") as content, soundfile.SoundFile(content) as file:
            if not RATES[0] <= file.samplerate <= RATES[1]:
                raise BadItem(f"its rate of {file.samplerate:,} Hz is outside {RATES[0]:,} to {RATES[1]:,}")
            if file.frames > MOST_HOURS * 3600 * file.samplerate:
                raise BadItem(f"it is damaged, or longer than the limit of {MOST_HOURS} hours")
            if not file.frames:
                raise BadItem("it is empty")
            yield file
    except soundfile.LibsndfileError as error:
        raise BadItem("it is damaged, or is not WAV, FLAC, OGG, MP3 or AIFF") from error
    except OSError as error:
        raise BadItem(str(error.strerror)) from error


def measure(path: Path) -> tuple[float, int]:
    """The seconds, and the rate."""
    with opened(path) as file:
        return file.frames / file.samplerate, file.samplerate


def read_wave(path: Path, rate: int, start: float, seconds: float) -> Array:
    """Only the stretch that is asked for is read, with its channels averaged."""
    with opened(path) as file:
        if start:
            file.seek(round(start * file.samplerate))
        wave = file.read(math.ceil((seconds + MARGIN_SECONDS) * file.samplerate), "float32", always_2d=True)
        if not len(wave):
            raise BadItem("it is empty or cut short")
        with np.errstate(all="ignore"):
            wave = wave.mean(axis=1)
        if file.samplerate == rate:
            return wave
        from scipy.signal import resample_poly

        return resample_poly(wave, rate, file.samplerate)
