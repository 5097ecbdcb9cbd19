"""A pretrained encoder of images."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data import Codec, Item
from ladle.data.codecs import Framing
from ladle.data.codecs.image import ImageCodec
from ladle.errors import Unavailable
from ladle.files import Json
from ladle.nets.encoders.features import Features, local_maps, patch_maps
from ladle.nets.encoders.hub import files
from ladle.nets.encoders.hub.base import HubEncoder
from ladle.nets.layers import Normalize, image_shape


class Preprocessing(NamedTuple):
    size: str = ""
    mean: Sequence[float] = (0, 0, 0)  # Of values from 0 to 1.
    std: Sequence[float] = (1, 1, 1)


def _preprocessing(folder: Path, name: str) -> Preprocessing:
    from transformers import AutoImageProcessor

    with files.reading(f"an image processor from {name}"):
        own = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        size = dict(own.crop_size if getattr(own, "do_center_crop", False) else own.size)
        height, width = (size.get(side) or size["shortest_edge"] for side in ("height", "width"))
        white = 255 * (own.rescale_factor if own.do_rescale else 1)
        mean, std = (own.image_mean, own.image_std) if own.do_normalize else (0, 1)
    mean, std = ((np.broadcast_to(values, 3) / white).tolist() for values in (mean, std))
    return Preprocessing(f"{height}x{width}", mean, std)


class ImageEncoder(HubEncoder):
    """A conv net gives the mean of its last map. A transformer gives its first token and the mean of the others."""

    tower, inputs = "vision_model", ("pixel_values",)

    def __init__(self, codec: Codec, name: str, *, frozen: bool, folder: str | None, config: Json | None) -> None:
        super().__init__(codec, name, frozen, folder, config)
        if (channels := image_shape(codec, name)[0]) not in (1, 3):
            raise Unavailable(f"{name} takes grey or colour images, and these have {channels} channels. Use net=timm.")
        _, mean, std = _preprocessing(self.folder, name) if self.folder else Preprocessing()
        self.normalize = Normalize(codec, mean, std)
        takes_any_size = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if takes_any_size else {}
        self.measure(codec)

    @classmethod
    def codec(cls, folder: Path, name: str, sample: Sequence[Item], framing: Framing, ngrams: bool) -> Codec:
        return ImageCodec.infer(sample, replace(framing, size=framing.size or _preprocessing(folder, name).size))

    def forward(self, batch: Tensor) -> Features:
        return self._features(self.model(pixel_values=self.normalize(batch), **self.options).last_hidden_state, batch)

    def local(self, batch: Tensor) -> Features:
        patch = getattr(self.model.config, "patch_size", None)
        if isinstance(patch, int) and any(side % patch for side in batch.shape[2:]):  # The net would skip the rest.
            batch = F.interpolate(batch, [side + -side % patch for side in batch.shape[2:]], mode="bilinear")
        output = self.model(pixel_values=self.normalize(batch), output_hidden_states=True, **self.options)
        last = self._features(output.last_hidden_state, batch)
        layers = (output.get("reshaped_hidden_states") or output.hidden_states)[1:]  # The first is the stem.
        if layers[-1].ndim == 3:
            # The last norm's gains damp the few channels that are huge in every patch.
            norm = getattr(self.model, "layernorm", None) or getattr(self.model, "post_layernorm", nn.Identity())
            layers = [self._maps(norm(layer), batch) for layer in layers]
        return last if layers[-1] is None else Features(last.pooled, local_maps(layers))

    def _features(self, last: Tensor, batch: Tensor) -> Features:
        if last.ndim == 4:
            return Features(last.mean(dim=(2, 3)), last)
        return Features(torch.cat([last[:, 0], last[:, 1:].mean(dim=1)], dim=1), self._maps(last, batch))

    def _maps(self, tokens: Tensor, batch: Tensor) -> Tensor | None:
        patch = getattr(self.model.config, "patch_size", None)
        return patch_maps(tokens, *(side // patch for side in batch.shape[2:])) if isinstance(patch, int) else None
