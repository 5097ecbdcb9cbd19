"""How much each of a row's values counts towards its distance from the good rows."""

from dataclasses import replace

import numpy as np
import torch

from ladle.data import Array, Codec, Reading
from ladle.data.codecs.table import DATE_PARTS, TableCodec
from ladle.data.codecs.vectors import VectorCodec
from ladle.tensors import Dataset

LEAST_ROWS = 8  # In fewer, a column may well be constant by chance.
NOTICED = 1e-4  # The unit of a value that never varied, as a share of it.
IGNORED = 1e4  # The factor on the unit of a value that should not count.
CYCLES = (7, 365.2425, 1)  # The days after which each of `DATE_PARTS` comes round.
LEAST_CYCLES = 3


def with_scales(data: Dataset) -> Dataset:
    """Return the data with a codec by which a later date is not unusual, but any change in what never varied is."""
    codec, good = data.codec, np.flatnonzero(np.isin(data.splits, ("train", "val")))
    if not isinstance(codec, VectorCodec):
        return data
    if isinstance(codec, TableCodec):
        codec = replace(codec, gaps=tuple(range(len(codec.places))))
        data = data.with_codec(replace(codec, shape=(len(codec.features),))).with_statistics()
        codec = data.codec
    ends = torch.cat([torch.stack(chunk.aminmax(dim=0)) for chunk in data.chunks(good)])
    least, greatest = (end.numpy() for end in ends.aminmax(dim=0))
    units = np.array(codec.std)
    if len(good) >= LEAST_ROWS:
        units = np.where(least == greatest, NOTICED * np.where(least, np.abs(least), 1), units)
    units = np.where(_clocks(codec, data.index.reading, greatest - least), IGNORED * np.array(codec.std), units)
    return data.with_codec(replace(codec, std=tuple(units.tolist())))


def _clocks(codec: Codec, reading: Reading | None, spans: Array) -> Array:
    """Mark the dates and times, and those parts of dates of which the good rows have seen too few rounds."""
    if not isinstance(codec, TableCodec):
        return np.zeros(len(spans), bool)
    dates = [str(column.name) for column in codec.columns if column.kind == "date"]
    names = [*dates, *(reading.time_names() if reading else [])]
    names += [
        f"{date}: {part}"
        for date in dates
        for part, days in zip(DATE_PARTS, CYCLES, strict=True)
        if spans[codec.features.index(date)] < LEAST_CYCLES * days
    ]
    return np.isin(codec.features, names)
