"""Any timm model, without its head."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from typing import Any, Self, cast
from urllib.error import URLError

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data import Codec
from ladle.errors import LadleError, Unavailable, unknown
from ladle.files import Json
from ladle.nets.encoders.features import Features, local_maps, patch_maps
from ladle.nets.layers import Normalize, image_shape

# What timm passes to a net only when it also loads the weights.
PRETRAINED_ARGUMENTS: dict[str, Json] = {"fbnetc_100": {"bn_eps": 1e-3}}
BLOCKED_ARGUMENTS = (
    "pretrained",
    "checkpoint_path",
    "cache_dir",
)  # By these, a config could name weights from elsewhere.


class Backbone(nn.Module):
    """With `two_stages`, the stage before the last joins the features: it knows less of ImageNet, and more of textures.

    Older versions of timm do not give the stages of every net. Such a net keeps its usual features.
    `arguments` are for timm's constructor: a saved model has those that its weights were made for.
    """

    def __init__(
        self, codec: Codec, name: str, *, pretrained: bool, frozen: bool, two_stages: bool, arguments: Json | None
    ) -> None:
        super().__init__()
        channels, height, width = image_shape(codec, f"The timm net {name}")
        self.pretrained, self.frozen = pretrained, frozen
        self.channels = 3 if channels == 1 else channels
        self.model, self.arguments = _create(name, pretrained, self.channels, (height, width), arguments or {})
        self.model.requires_grad_(not frozen)
        self.two_stages = two_stages and hasattr(self.model, "forward_intermediates")
        pretraining = self.model.pretrained_cfg
        self.credit = credit_of(self.model) if pretrained else None
        if pretrained and self.channels == 3:
            self.normalize = Normalize(codec, pretraining["mean"], pretraining["std"])
        else:
            repeats = self.channels // channels
            self.normalize = Normalize(codec, codec.mean * repeats, codec.std * repeats)
        try:
            with torch.no_grad():
                self.features: int = self.eval()(torch.zeros(1, *codec.shape)).pooled.shape[1]
        except (RuntimeError, AssertionError) as error:
            side = pretraining["input_size"][-1]
            raise LadleError(f"{name} cannot take images of {height}x{width}. Try data.size={side}.") from error
        self.train()

    def architecture(self) -> Json:
        usual = {"name": self.model.pretrained_cfg["architecture"], "pretrained": False, "two_stages": self.two_stages}
        return usual | {"arguments": self.arguments} if self.arguments else usual

    def forward(self, batch: Tensor) -> Features:
        batch = self.normalize(batch)  # This broadcasts a grey image to three channels.
        if not self.two_stages:
            last = self.model.forward_features(batch)
            return Features(self.model.forward_head(last), self._maps(last))
        last, (earlier, maps) = self.model.forward_intermediates(batch, indices=2)
        earlier = earlier.mean(dim=(2, 3))  # In some nets it is in the hundreds, so it needs normalising.
        return Features(torch.cat([self.model.forward_head(last), F.layer_norm(earlier, earlier.shape[1:])], 1), maps)

    def local(self, batch: Tensor) -> Features:
        last, layers = self.layers(batch)
        return Features(last.pooled, local_maps(layers)) if layers else last

    def layers(self, batch: Tensor) -> tuple[Features, list[Tensor]]:
        """Return the last layer's features, and the map of each layer or stage if the net gives those."""
        if not hasattr(self.model, "forward_intermediates"):
            return self.forward(batch), []
        last, layers = self.model.forward_intermediates(self.normalize(batch), norm=True)
        return Features(self.model.forward_head(last)), layers

    def pooled_map(self, batch: Tensor) -> Tensor | None:
        """The map that the first features are pooled from. There is none if further layers follow the pooling."""
        maps = self._maps(self.model.forward_features(self.normalize(batch)))
        return maps if maps is not None and maps.shape[1] == getattr(self.model, "head_hidden_size", None) else None

    def _maps(self, last: object) -> Tensor | None:
        if not isinstance(last, Tensor):
            return None
        if last.ndim == 4:
            return last.movedim(-1, 1) if getattr(self.model, "output_fmt", "") == "NHWC" else last
        grid = getattr(getattr(self.model, "patch_embed", None), "grid_size", None)
        return patch_maps(last, *grid) if grid and last.ndim == 3 else None

    def train(self, mode: bool = True) -> Self:
        """A frozen backbone keeps its batch-norm statistics too."""
        return super().train(mode and not self.frozen)


def _create(name: str, pretrained: bool, channels: int, size: tuple[int, int], given: Json) -> tuple[Any, Json]:
    """The net, and the arguments that build it again from its architecture's name alone."""
    import timm

    if ":" not in name:
        _require_known("net", name, ["mlp", "small_conv", "tabm", "text_conv", "text_rnn"])
    with _building(name, f"for images of {size[0]}x{size[1]}", "add net=small_conv"):
        architecture, arguments = _published(name)
        arguments = {**(PRETRAINED_ARGUMENTS.get(architecture, {}) if pretrained else {}), **arguments, **given}
        arguments = {key: value for key, value in arguments.items() if not key.startswith(BLOCKED_ARGUMENTS)}
        options: Json = {**arguments, "pretrained": pretrained, "num_classes": 0, "in_chans": channels}
        sized: Json = {"img_size": size}
        try:
            return timm.create_model(name, **options | sized), arguments
        except TypeError:  # Only the nets whose weights depend on the size take it.
            return timm.create_model(name, **options), arguments


def credit_of(net: nn.Module) -> tuple[str, str | None]:
    """Return the name and the licence of a timm net's pretrained weights."""
    about = cast(Json, net.pretrained_cfg)
    return about.get("hf_hub_id") or about["architecture"], about.get("license")


def first_stages(name: str, pretrained: bool) -> tuple[nn.Module, Sequence[float], Sequence[float]]:
    """The start of a conv net, which gives maps at a quarter and an eighth of the size. And its input's statistics."""
    import timm

    _require_known("net.critic", name)
    with _building(name, "as a critic", "set net.critic=null"):
        net: Any = timm.create_model(name, pretrained=pretrained, features_only=True, out_indices=(1, 2))
    return net, net.pretrained_cfg["mean"], net.pretrained_cfg["std"]


def _require_known(key: str, name: str, others: Sequence[str] = ()) -> None:
    import timm

    architecture, _, tag = name.partition(".")
    if not timm.is_model(architecture):
        raise unknown(key, architecture, [*others, *timm.list_models()])
    if tag and name not in (tagged := timm.list_pretrained(f"{architecture}.*")):
        raise unknown(key, name, tagged or [architecture])


@contextlib.contextmanager
def _building(name: str, purpose: str, cure: str) -> Iterator[None]:
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        yield
    except (EntryNotFoundError, HfHubHTTPError, ConnectionError, URLError) as error:
        raise Unavailable(
            f"Cannot fetch the pretrained weights of {name} ({type(error).__name__}). "
            f"Check the connection to huggingface.co, or {cure} to train without them."
        ) from error
    except Exception as error:  # Each net's constructor refuses in its own way.
        raise LadleError(f"Cannot build {name} {purpose}: {error}") from error


def _published(name: str) -> tuple[str, Json]:
    """A net's architecture, and any arguments in the config that came with it."""
    from timm.models._factory import parse_model_name
    from timm.models._hub import load_model_config_from_hf, load_model_config_from_path

    source, place = parse_model_name(name)
    if source is None:
        return place.partition(".")[0], {}
    read = load_model_config_from_path if source == "local-dir" else load_model_config_from_hf
    return read(place)[1:]
