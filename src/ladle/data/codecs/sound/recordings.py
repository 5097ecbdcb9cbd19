"""Open a sound file as one channel at a given rate."""

import contextlib
import math
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import numpy as np

from ladle.data.items import Array, BadItem, File, stamp
from ladle.files import digest

if TYPE_CHECKING:
    from soundfile import SoundFile

MOST_HOURS = 24
RATES = (1_000, 768_000)
HEADER_BYTES = 4096
FAR_SECONDS = 60
BLOCK = 2**22  # Samples.
MARGIN_SECONDS = 0.05  # Read beyond the end of a window, so that resampling does not fade it out.


@contextlib.contextmanager
def opened(path: File) -> Iterator["SoundFile"]:
    import soundfile

    try:
        with path.open("rb") as content, soundfile.SoundFile(_finished(content, isinstance(path, Path))) as file:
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


def _finished(content: BinaryIO, is_on_disk: bool) -> BinaryIO:
    """Return a WAV file with its length filled in, if the recorder was stopped before it had written that."""
    head = content.read(HEADER_BYTES)
    content.seek(0)
    at = head.find(b"data")
    if not head.startswith(b"RIFF") or at < 0 or head[at + 4 : at + 8] != bytes(4):
        return content
    if is_on_disk:
        copy = mmap.mmap(content.fileno(), 0, access=mmap.ACCESS_COPY)  # The file itself stays as it is.
    else:
        (copy := mmap.mmap(-1, len(whole := content.read()))).write(whole)
        copy.seek(0)
    for place in (4, at + 4):
        copy[place : place + 4] = min(len(copy) - place - 4, 2**32 - 1).to_bytes(4, "little")
    return cast(BinaryIO, copy)


def measure(path: File) -> tuple[float, int]:
    """The seconds, and the rate."""
    with opened(path) as file:
        return file.frames / file.samplerate, file.samplerate


def read_wave(path: File, rate: int, start: float, seconds: float) -> Array:
    """Only the stretch that is asked for is read, with its channels averaged."""
    with opened(path) as file:
        first, count = round(start * file.samplerate), math.ceil((seconds + MARGIN_SECONDS) * file.samplerate)
        if file.format == "MP3" and start > FAR_SECONDS:
            wave = np.array(_decoded_once(path, file)[first : first + count])
        else:
            if start:
                file.seek(first)
            wave = _read_mono(file, count)
        if not len(wave):
            raise BadItem("it is empty or cut short")
        if file.samplerate == rate:
            return wave
        from scipy.signal import resample_poly

        return resample_poly(wave, rate, file.samplerate)


def _read_mono(file: "SoundFile", count: int) -> Array:
    with np.errstate(all="ignore"):
        return file.read(count, "float32", always_2d=True).mean(axis=1)


def _decoded_once(path: File, file: "SoundFile") -> Array:
    """From the cache. To seek in an MP3 is to read all that comes before, which each window would do again."""
    from ladle.data.store import cached_rows

    def blocks() -> Iterator[Array]:
        for first in range(0, file.frames, BLOCK):
            block = _read_mono(file, count := min(BLOCK, file.frames - first))
            yield np.pad(block, (0, count - len(block)))  # Its header may overstate its length.

    return cached_rows(digest(f"samples {stamp(path)}"), file.frames, 4 * file.frames, blocks)
