"""A pretrained encoder of images."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from ladle.data import Codec, Item
from ladle.data.codecs import Framing
from ladle.data.codecs.image import ImageCodec
from ladle.errors import Unavailable
from ladle.files import Json, digest
from ladle.nets.encoders.features import Features, local_maps, patch_maps
from ladle.nets.encoders.hub import files
from ladle.nets.encoders.hub.base import HubEncoder
from ladle.nets.encoders.onnx import OnnxEncoder
from ladle.nets.encoders.onnx.tracing import traced, write_int8
from ladle.nets.layers import Normalize, evaluating, image_shape, weights_digest
from ladle.settings import Count
from ladle.storage import cache

# Beside the model's own pooling, there is its first token, the mean of its tokens, and as `tokens` both.
Pooling = Literal["own", "pooler", "first", "mean", "tokens"]
AS_THEY_ARE = {"mean": [0, 0, 0], "std": [255, 255, 255]}


class Preprocessing(NamedTuple):
    size: str = ""
    mean: Sequence[float] = (0, 0, 0)  # These two are of red, green and blue from 0 to 1.
    std: Sequence[float] = (1, 1, 1)
    bgr: bool = False


def _preprocessing(folder: Path, name: str) -> Preprocessing:
    """Find out what a model's own processor does, by giving it an image of one colour after another."""
    from transformers import AutoImageProcessor

    with files.reading(f"an image processor from {name}"):
        own = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        given = own([Image.new("RGB", (64, 64), one) for one in ("black", "white", "red")], return_tensors="pt")
    height, width = given["pixel_values"].shape[2:]
    values = given["pixel_values"][:, :, height // 2, width // 2].double()
    bgr = bool((values[2] - values[0]).abs().argmax() == 2)
    black, white, _ = values.flip(1) if bgr else values
    mean, std = (one.round(decimals=6).tolist() for one in (black / (black - white), 1 / (white - black)))
    return Preprocessing(f"{height}x{width}", mean, std, bgr)


class OfOneItem(nn.Module):
    def __init__(self, encoder: "ImageEncoder") -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, item: Tensor) -> Tensor:
        return self.encoder(item[None]).pooled[0]


class Int8Encoder(OnnxEncoder):
    goes_by_item = True


class ImageEncoder(HubEncoder):
    """The features are the model's `pooler_output`. One that lacks a pooler gives its class token, or else a mean.

    With `int8`, onnxruntime computes them. A saved model has the sizes of that graph in place of `true`.
    """

    tower, inputs = "vision_model", ("pixel_values",)

    def __init__(
        self,
        codec: Codec,
        name: str,
        *,
        frozen: bool,
        folder: str | None,
        config: Json | None,
        pooling: Pooling,
        int8: bool | dict[str, Count],
        bgr: bool = False,
    ) -> None:
        super().__init__(codec, name, frozen, folder, config, uses_pooler=pooling in ("own", "pooler"))
        if (channels := image_shape(codec, name)[0]) not in (1, 3):
            raise Unavailable(f"{name} takes grey or colour images, and these have {channels} channels. Use net=timm.")
        _, mean, std, self.bgr = _preprocessing(self.folder, name) if self.folder else Preprocessing(bgr=bgr)
        self.normalize, self.takes = Normalize(codec, mean, std), set(inspect.signature(self.model.forward).parameters)
        if "noise" in self.takes:  # A masked autoencoder would hide most of the patches.
            self.model.config.mask_ratio = 0.0
        self.pooling, self.int8 = self._own_pooling(codec) if pooling == "own" else pooling, None
        self.measure(codec)
        if int8 and frozen:
            self.int8 = self._quantised(codec, None if int8 is True else int8)

    def _own_pooling(self, codec: Codec) -> Pooling:
        with torch.no_grad(), evaluating(self), files.reading(f"{self.name} for inputs of shape {codec.shape}"):
            if self._run(torch.zeros(1, *codec.shape)).get("pooler_output") is not None:
                return "pooler"
        return "first" if any("cls_token" in key for key in self.model.state_dict()) else "mean"

    def _quantised(self, codec: Codec, saved: dict[str, int] | None) -> Int8Encoder:
        """Return this encoder as an 8-bit graph. Making one takes seconds, so it is kept in the cache."""
        if saved:
            return Int8Encoder(codec, path=None, preprocessing=AS_THEY_ARE, threshold=None, saved=saved)
        with cache.entry("stores", digest(f"int8 {weights_digest(self)} {self.architecture()} {codec.shape}")) as entry:
            if not entry.exists():
                with entry.building() as draft, files.reading(f"{self.name} with net.int8=true"):
                    write_int8(traced(OfOneItem(self).eval(), torch.zeros(3, *codec.shape[1:])), draft / "int8.onnx")
            path = str(entry.folder / "int8.onnx")
            quantised = Int8Encoder(codec, path=path, preprocessing=AS_THEY_ARE, threshold=None, saved=None)
        del quantised.credit
        return quantised

    @classmethod
    def codec(cls, folder: Path, name: str, sample: Sequence[Item], framing: Framing, ngrams: bool) -> Codec:
        return ImageCodec.infer(sample, replace(framing, size=framing.size or _preprocessing(folder, name).size))

    def architecture(self) -> Json:
        int8 = self.int8.architecture()["saved"] if self.int8 else False
        return super().architecture() | {"pooling": self.pooling, "int8": int8, "bgr": self.bgr}

    def forward(self, batch: Tensor) -> Features:
        return self.int8(batch) if self.int8 else self.with_maps(batch)

    def with_maps(self, batch: Tensor) -> Features:
        return self._features(self._run(batch), batch)

    def _run(self, batch: Tensor, **options: object) -> Json:
        if "interpolate_pos_encoding" in self.takes:
            options["interpolate_pos_encoding"] = True
        if "noise" in self.takes:  # It shuffles the patches by this.
            patches = math.prod(side // self.model.config.patch_size for side in batch.shape[2:])
            options["noise"] = torch.arange(patches, device=batch.device).expand(batch.shape[0], -1)
        return self.model(pixel_values=self.normalize(batch).flip(1) if self.bgr else self.normalize(batch), **options)

    def local(self, batch: Tensor) -> Features:
        last, layers = self.layers(batch)
        return Features(last.pooled, local_maps(layers)) if layers else last

    def layers(self, batch: Tensor) -> tuple[Features, list[Tensor]]:
        """Return the usual features, and each layer's map if the net has maps."""
        patch = getattr(self.model.config, "patch_size", None)
        if isinstance(patch, int) and any(side % patch for side in batch.shape[2:]):  # The net would skip the rest.
            batch = F.interpolate(batch, [side + -side % patch for side in batch.shape[2:]], mode="bilinear")
        last = self._features(output := self._run(batch, output_hidden_states=True), batch)
        layers = (output.get("reshaped_hidden_states") or output["hidden_states"])[1:]  # The first is the stem.
        if layers[-1].ndim == 3:
            # The last norm's gains damp the few channels that are huge in every patch.
            norm = getattr(self.model, "layernorm", None) or getattr(self.model, "post_layernorm", nn.Identity())
            layers = [self._maps(norm(layer), batch) for layer in layers]
        return last, [] if layers[-1] is None else list(layers)

    def _features(self, output: Json, batch: Tensor) -> Features:
        maps = last if (last := output["last_hidden_state"]).ndim == 4 else self._maps(last, batch)
        if self.pooling == "pooler":
            return Features(output["pooler_output"].flatten(1), maps)
        if last.ndim == 4 or self.pooling == "mean":
            return Features(last.mean(dim=(2, 3) if last.ndim == 4 else 1), maps)
        rest = [last[:, 1:].mean(dim=1)] if self.pooling == "tokens" else []
        return Features(torch.cat([last[:, 0], *rest], dim=1), maps)

    @torch.enable_grad()
    def evidence(self, batch: Tensor, weights: Tensor) -> Tensor | None:
        """Return how much more each patch adds to the weighted features than a typical patch would, to first order.

        A transformer's last layer gathers the patches into one token, so this goes by that layer's input.
        """
        if self.pooling not in ("pooler", "first") or not hasattr(self.model.config, "patch_size"):
            return None
        output = self._run(batch.detach().requires_grad_(), output_hidden_states=True)
        if (tokens := output["hidden_states"][-2]).ndim != 3 or self._maps(tokens, batch) is None:
            return None
        (slopes,) = torch.autograd.grad((self._features(output, batch).pooled * weights).sum(), tokens)
        maps = self._maps((slopes * (tokens - tokens.median(dim=1, keepdim=True).values)).detach(), batch)
        return None if maps is None else maps.sum(dim=1)

    def _maps(self, tokens: Tensor, batch: Tensor) -> Tensor | None:
        patch = getattr(self.model.config, "patch_size", None)
        return patch_maps(tokens, *(side // patch for side in batch.shape[2:])) if isinstance(patch, int) else None
