"""A pretrained encoder of sound."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.console import log, muted
from ladle.data import Codec, Item
from ladle.data.codecs import Framing
from ladle.data.codecs.sound import SoundCodec
from ladle.data.codecs.sound.extractor import INPUTS, ExtractorCodec
from ladle.errors import LadleError, Unavailable
from ladle.files import Json
from ladle.nets.encoders.features import Features
from ladle.nets.encoders.hub import files
from ladle.nets.encoders.hub.base import HubEncoder


class SoundEncoder(HubEncoder):
    """The features are each layer's mean and spread over time. A speech model's last layer keeps little but words."""

    tower, inputs = "audio_model", INPUTS

    def __init__(
        self,
        codec: Codec,
        name: str,
        *,
        frozen: bool,
        folder: str | None,
        config: Json | None,
        pooling: Literal["own", "tokens"],
    ) -> None:
        super().__init__(codec, name, frozen, folder, config)
        if self.config["model_type"] == "whisper":
            self._shorten(codec.shape[-1] // 2)
        self.model.config.layerdrop = 0.0  # A dropped layer would leave a gap in the features.
        self.model.config.apply_spec_augment = False  # It draws from NumPy, which steps do not seed.
        self.measure(codec)

    def _shorten(self, positions: int) -> None:
        """Whisper asks for 30 seconds. Its layers also run on less, with the positions cut to match."""
        table = self.model.get_submodule("embed_positions").get_parameter("weight")
        if positions > len(table):
            raise Unavailable(f"{self.name} hears at most {len(table) / 50:g} seconds. Lower data.length.")
        self.model.embed_positions = nn.Embedding.from_pretrained(table[:positions].clone())
        self.model.config.max_source_positions = positions

    @classmethod
    def codec(cls, folder: Path, name: str, sample: Sequence[Item], framing: Framing, ngrams: bool) -> Codec:
        from transformers import AutoFeatureExtractor

        with files.reading(f"a feature extractor for sounds from {name}"):
            extractor = AutoFeatureExtractor.from_pretrained(folder, trust_remote_code=False)
            rate = extractor.sampling_rate
        if framing.rate not in (None, rate):
            raise LadleError(f"{name} takes sounds at {rate:,} Hz. Set data.rate=null.")
        with muted():
            plain = SoundCodec.infer(sample, replace(framing, rate=rate))
        log.info(f"Sounds. The encoder hears the first {plain.seconds:.3g} s, at {rate:,} Hz.")
        return ExtractorCodec.of(json.loads(extractor.to_json_string()) | {"dither": 0.0}, plain)

    def forward(self, batch: Tensor) -> Features:
        variance, mean = torch.var_mean(self._layers(batch), dim=2, correction=0)
        return Features(torch.cat([mean, (variance + 1e-6).sqrt()], dim=1).flatten(1))

    def frames(self, batch: Tensor) -> Tensor:
        """Each moment's part in the features, as N x features x 1 x time. Their mean over time is the features."""
        layers = self._layers(batch)
        variance, mean = torch.var_mean(layers, dim=2, correction=0, keepdim=True)
        spread = ((layers - mean).square() + 1e-6) / (variance + 1e-6).sqrt()
        return torch.cat([layers, spread], dim=1).transpose(2, 3).flatten(1, 2)[:, :, None]

    def _layers(self, batch: Tensor) -> Tensor:
        layers = torch.stack(self.model(batch, output_hidden_states=True).hidden_states, dim=1).float()
        return F.layer_norm(layers, layers.shape[3:])
