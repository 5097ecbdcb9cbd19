"""Items to feature vectors, by the net that a `net` section names."""

import torch
from torch import Tensor, nn

from ladle.data import Spec
from ladle.errors import LadleError
from ladle.files import Json
from ladle.nets.encoders.backbone import Backbone
from ladle.nets.encoders.features import Features
from ladle.nets.encoders.hub import hub_encoder, is_hub
from ladle.nets.encoders.hub.images import ImageEncoder
from ladle.nets.encoders.joint import JointEncoder
from ladle.nets.encoders.mlp import Mlp
from ladle.nets.encoders.onnx import OnnxEncoder, is_onnx
from ladle.nets.encoders.plain import Plain
from ladle.nets.encoders.rocket import Rocket
from ladle.nets.encoders.small_conv import SmallConv
from ladle.nets.encoders.tabm import TabM
from ladle.nets.encoders.text import TextConv, TextRnn
from ladle.nets.layers import USUAL_ENCODERS, image_shape
from ladle.nets.own import create_net, own_encoder
from ladle.settings import Section, arguments, build, check, defaults
from ladle.user_code import TARGET

BUILT_IN = {"mlp": Mlp, "small_conv": SmallConv, "tabm": TabM, "text_conv": TextConv, "text_rnn": TextRnn}
FIXED = ("linear", "trees", "rocket")  # Their features have no weights to train.


def usual_net(spec: Spec) -> Section:
    return {"name": USUAL_ENCODERS[spec.codec.layout]}


def option_of(section: Section) -> str:
    """The file of `conf/net` that a section comes from."""
    if TARGET in section:
        return "own"
    if is_hub(section):
        return "hub"
    if is_onnx(section):
        return "onnx"
    return section["name"] if section["name"] in (*BUILT_IN, *FIXED, "joint") else "timm"


class OwnEncoder(nn.Sequential):
    def __init__(self, spec: Spec, section: Section) -> None:
        own, self.features = own_encoder(create_net(spec, section), spec.codec)
        super().__init__(*own)

    def forward(self, batch: Tensor) -> Features:
        return Features(super().forward(batch))


class Encoder(nn.Module):
    """The user's own net, one from the hub or an ONNX file, a built-in one, or under any other name a timm backbone.

    With `mirror`, an image's features outside training are averaged with those of its mirror image.
    """

    body: nn.Module
    features: int  # The length of `pooled`.
    kept_as = torch.float32  # The cache holds `pooled` in this type.

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        self.codec, self.is_own, self.frozen, self.pretrained = spec.codec, TARGET in section, False, False
        name = check("net.name", section.get("name", "own" if self.is_own else None), str)
        option = option_of(section)
        values = {key: value for key, value in {**defaults(f"net/{option}"), **section}.items() if key != "name"}
        self.mirror: bool = check("net.mirror", values.pop("mirror", False), bool)
        if self.mirror:
            image_shape(spec.codec, "net.mirror")

        self.with_ngrams = False
        if self.is_own:
            self.body = own = OwnEncoder(spec, values)
            self.features = own.features
        elif option == "hub":
            self.with_ngrams = check("net.ngrams", values.pop("ngrams"), bool)
            if self.with_ngrams and spec.codec.layout != "tokens":
                raise LadleError(f"net.ngrams is for text, and this data is {spec.codec.modality}s.")
            del values["source"]
            self.body = hub = hub_encoder(spec.codec, name, values)
            self.features, self.frozen, self.pretrained = hub.features, hub.frozen, hub.pretrained
            values = hub.architecture() | {"ngrams": self.with_ngrams}
        elif option == "onnx":
            self.body = onnx = build(OnnxEncoder, "net", values, spec.codec)
            self.features, self.frozen, self.pretrained = onnx.features, True, True
            values = onnx.architecture()
        elif option == "joint":
            self.body = joint = JointEncoder(spec.codec, values, lambda own, its: Encoder(Spec(own, spec.target), its))
            self.features, self.frozen, self.pretrained = joint.features, True, True
            values = {modality: encoder.architecture() for modality, encoder in joint.by_modality.items()}
        elif name in FIXED:  # The keys of `net=trees` are for its learner.
            self.body = fixed = build(Rocket, "net", values, spec.codec) if name == "rocket" else Plain(spec.codec)
            self.features, self.frozen, self.with_ngrams = fixed.features, True, spec.codec.layout == "tokens"
        elif name in BUILT_IN:
            values = arguments(BUILT_IN[name], "net", values)
            self.body = built_in = BUILT_IN[name](spec.codec, **values)
            self.features = built_in.features
        else:
            self.body = backbone = build(Backbone, "net", values, spec.codec, name)
            self.features, self.frozen, self.pretrained = backbone.features, backbone.frozen, backbone.pretrained
            values = backbone.architecture()
        self._section = {"name": name, **values, "mirror": self.mirror}

    @property
    def is_ensemble(self) -> bool:
        return isinstance(self.body, TabM)

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.body, Plain | Rocket)

    def architecture(self) -> Json:
        """The `net` section that builds it again with no download, whatever the defaults have become."""
        return self._section

    def forward(self, batch: Tensor) -> Features:
        features: Features = self.body(batch)
        if self.mirror and (self.frozen or not self.training):
            return features._replace(pooled=(self.body(batch.flip(-1)).pooled + features.pooled) / 2)
        return features

    def local(self, batch: Tensor) -> Features:
        """With maps from the inner layers of a pretrained net of images, which keep more of the detail."""
        return self.body.local(batch) if isinstance(self.body, Backbone | ImageEncoder) else self(batch)

    def pooled(self, batch: Tensor) -> Tensor:
        return self(batch).pooled


def frozen_weights(module: nn.Module) -> dict[str, Tensor]:
    """Return the weights of a module's frozen encoders. A run keeps them once, and leaves them out of checkpoints."""
    frozen = ((path, part) for path, part in module.named_modules() if isinstance(part, Encoder) and part.frozen)
    return {key: value for path, part in frozen for key, value in part.state_dict(prefix=f"{path}.").items()}
