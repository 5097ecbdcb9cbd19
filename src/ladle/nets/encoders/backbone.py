"""Any timm model, without its head."""

import logging
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data import Codec
from ladle.errors import LadleError, unknown
from ladle.nets.layers import Normalize, image_shape


class Backbone(nn.Module):
    """With `two_stages`, the stage before the last joins the features: it knows less of ImageNet, and more of textures.

    Older versions of timm do not give the stages of every net. Such a net keeps its usual features.
    """

    def __init__(self, codec: Codec, name: str, *, pretrained: bool, frozen: bool, two_stages: bool) -> None:
        super().__init__()
        channels, height, width = image_shape(codec, f"The timm net {name}")
        self.pretrained, self.frozen = pretrained, frozen
        self.channels = 3 if channels == 1 else channels
        self.model = _create(name, pretrained, self.channels, (height, width)).requires_grad_(not frozen)
        self.two_stages = two_stages and hasattr(self.model, "forward_intermediates")
        pretraining = self.model.pretrained_cfg
        self.architecture: str = pretraining["architecture"]
        if pretrained and self.channels == 3:
            self.normalize = Normalize(codec, pretraining["mean"], pretraining["std"])
        else:
            repeats = self.channels // channels
            self.normalize = Normalize(codec, codec.mean * repeats, codec.std * repeats)
        try:
            with torch.no_grad():
                self.features: int = self.eval()(torch.zeros(1, *codec.shape)).shape[1]
        except (RuntimeError, AssertionError) as error:
            side = pretraining["input_size"][-1]
            raise LadleError(f"{name} cannot take images of {height}x{width}. Try data.size={side}.") from error
        self.train()

    def forward(self, batch: Tensor) -> Tensor:
        batch = self.normalize(batch)  # This broadcasts a grey image to three channels.
        if not self.two_stages:
            return self.model(batch)
        last, (earlier, _) = self.model.forward_intermediates(batch, indices=2)
        earlier = earlier.mean(dim=(2, 3))  # In some nets it is in the hundreds, so it needs normalising.
        return torch.cat([self.model.forward_head(last), F.layer_norm(earlier, earlier.shape[1:])], dim=1)

    def train(self, mode: bool = True) -> Self:
        """A frozen backbone keeps its batch-norm statistics too."""
        return super().train(mode and not self.frozen)


def _create(name: str, pretrained: bool, channels: int, size: tuple[int, int]) -> Any:
    import timm

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if ":" not in name:
        architecture, _, tag = name.partition(".")
        if not timm.is_model(architecture):
            raise unknown("net", architecture, ["mlp", "small_conv", "text_conv", "text_rnn", *timm.list_models()])
        if tag and name not in (tagged := timm.list_pretrained(f"{architecture}.*")):
            raise unknown("net", name, tagged or [architecture])
    options = {"pretrained": pretrained, "num_classes": 0, "in_chans": channels}
    try:
        try:
            return timm.create_model(name, **options, img_size=size)  # type: ignore[arg-type]
        except TypeError:  # Only the nets whose weights depend on the size take it.
            return timm.create_model(name, **options)  # type: ignore[arg-type]
    except Exception as error:  # The hub's client has errors of many kinds, with no common base.
        if not pretrained:
            raise LadleError(f"Cannot build {name} for images of {size[0]}x{size[1]}: {error}") from error
        raise LadleError(
            f"Cannot fetch the pretrained weights of {name} ({type(error).__name__}). "
            "Check the connection to huggingface.co, or add net=small_conv to train without them."
        ) from error
