"""The codec of sounds for a pretrained encoder, by that encoder's own feature extractor."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from ladle.data.codecs import Codec, fields_to_json, json_to_fields
from ladle.data.codecs.sound import SoundCodec
from ladle.data.codecs.tiles import Tiles
from ladle.data.items import Array, Item
from ladle.errors import LadleError
from ladle.files import Json

INPUTS = ("input_features", "input_values")  # What models of sound call their input.
STRIDE_SECONDS = 0.02  # Of speech encoders. Whisper takes only a whole number of them.


@dataclass(frozen=True, kw_only=True)
class ExtractorCodec(Codec):
    modality = "sound"
    variant = "extractor"
    layout = "vector"
    method = {"layout": "what `extractor` makes of `samples` values of one channel, padded with silence"}

    extractor: Json  # Its `preprocessor_config.json`.
    samples: int
    spectrogram: Json  # The fields of `plain`, which has the same rate and length.

    @classmethod
    def of(cls, extractor: Json, plain: SoundCodec) -> Self:
        stride = round(STRIDE_SECONDS * plain.rate)
        samples = stride * math.ceil(plain.seconds * plain.rate / stride)
        fields: Json = {"extractor": extractor, "samples": samples, "spectrogram": fields_to_json(plain)}
        return cls(shape=cls(shape=(), **fields)._extract(np.zeros(1, np.float32)).shape, **fields)

    @classmethod
    def measure(cls, item: Item) -> dict[str, float]:
        return SoundCodec.measure(item)

    @cached_property
    def plain(self) -> SoundCodec:
        return SoundCodec(**json_to_fields(self.spectrogram))

    @cached_property
    def _extractor(self) -> Callable[..., Json]:
        import transformers

        kind = getattr(transformers, name := self.extractor["feature_extractor_type"], None)
        if not (isinstance(kind, type) and issubclass(kind, transformers.SequenceFeatureExtractor)):
            raise LadleError(f"transformers has no feature extractor for sounds that is called {name}.")
        return cast(Callable[..., Json], kind(**self.extractor))

    def _extract(self, wave: Array) -> Array:
        wave = np.pad(wave[: self.samples], (0, max(0, self.samples - len(wave))))
        made = self._extractor(wave, sampling_rate=self.plain.rate, max_length=self.samples, truncation=True)
        return np.asarray(next(made[key] for key in INPUTS if key in made)[0], np.float32)

    def fitted(self, train: Callable[[int], Iterable[Array]]) -> Self:
        return self

    def blank(self) -> Array:
        return np.zeros(self.shape, np.float32)

    def decode(self, item: Item) -> Array:
        return self._extract(self.plain.wave(item))

    def overflows(self, item: Item) -> bool:
        return self.plain.overflows(item)

    def tiles(self, item: Item) -> Tiles:
        return self.plain.tiles_by(self.decode, item)

    def windows(self, item: Item) -> list[tuple[float, Item]]:
        return self.plain.windows(item)
