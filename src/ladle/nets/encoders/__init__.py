"""Items to feature vectors, by the net that a `net` section names."""

from torch import Tensor, nn

from ladle.data import Spec
from ladle.nets.encoders.backbone import Backbone
from ladle.nets.encoders.mlp import Mlp
from ladle.nets.encoders.small_conv import SmallConv
from ladle.nets.encoders.text import TextConv, TextRnn
from ladle.nets.layers import USUAL_ENCODERS, image_shape
from ladle.nets.own import create_net, own_encoder
from ladle.settings import Section, arguments, build, check, defaults
from ladle.user_code import TARGET

BUILT_IN = {"mlp": Mlp, "small_conv": SmallConv, "text_conv": TextConv, "text_rnn": TextRnn}


def usual_net(spec: Spec) -> Section:
    return {"name": USUAL_ENCODERS[spec.codec.layout]}


class Encoder(nn.Module):
    """The user's own net, a built-in one, or under any other name a timm backbone.

    With `mirror`, an image's features outside training are averaged with those of its mirror image.
    """

    body: nn.Module
    features: int

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        self.is_own, self.frozen, self.pretrained = TARGET in section, False, False
        name = check("net.name", section.get("name", "own" if self.is_own else None), str)
        option = "own" if self.is_own else name if name in BUILT_IN else "timm"
        values = {key: value for key, value in {**defaults(f"net/{option}"), **section}.items() if key != "name"}
        self.mirror: bool = check("net.mirror", values.pop("mirror", False), bool)
        if self.mirror:
            image_shape(spec.codec, "net.mirror")

        if self.is_own:
            self.body, self.features = own_encoder(create_net(spec, values), spec.codec)
        elif name in BUILT_IN:
            values = arguments(BUILT_IN[name], "net", values)
            self.body = built_in = BUILT_IN[name](spec.codec, **values)
            self.features = built_in.features
        else:
            self.body = backbone = build(Backbone, "net", values, spec.codec, name)
            self.features, self.frozen, self.pretrained = backbone.features, backbone.frozen, backbone.pretrained
            name, values = backbone.architecture, {"pretrained": False, "two_stages": backbone.two_stages}
        self.section = {"name": name, **values, "mirror": self.mirror}

    def forward(self, batch: Tensor) -> Tensor:
        if self.mirror and (self.frozen or not self.training):
            return (self.body(batch.flip(-1)) + self.body(batch)) / 2
        return self.body(batch)
