"""Items to feature vectors, by the net that a `net` section names."""

from typing import Any

from torch import Tensor, nn

from ladle.data.spec import Spec
from ladle.nets.encoders.backbone import Backbone
from ladle.nets.encoders.mlp import Mlp
from ladle.nets.encoders.small_conv import SmallConv
from ladle.nets.encoders.text import TextConv, TextRnn
from ladle.nets.layers import image_shape
from ladle.nets.own import create_net, own_encoder
from ladle.settings import Section, arguments, check
from ladle.user_code import TARGET

BUILT_IN: dict[str, Any] = {"mlp": Mlp, "small_conv": SmallConv, "text_conv": TextConv, "text_rnn": TextRnn}


def usual_net(spec: Spec) -> Section:
    return {"name": "small_conv" if len(spec.shape) == 3 else "mlp" if spec.continuous else "text_conv"}


class Encoder(nn.Module):
    """The user's own net, a built-in one, or under any other name a timm backbone.

    With `mirror`, an image's features outside training are averaged with those of its mirror image.
    `section` rebuilds the same net with no download, whatever the defaults have become by then.
    """

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        values = dict(section)
        self.is_own = TARGET in values
        name = check("net.name", values.pop("name", "own" if self.is_own else None), str)
        self.mirror: bool = check("net.mirror", values.pop("mirror", False), bool)
        if self.mirror:
            image_shape(spec, "net.mirror")
        self.body: Any
        if self.is_own:
            self.body, self.features = own_encoder(create_net(spec, values), spec)
        else:
            values = arguments(BUILT_IN.get(name, Backbone), "net", values)
            if name in BUILT_IN:
                self.body = BUILT_IN[name](spec, **values)
            else:
                self.body = Backbone(spec, name, **values)
                name, values = self.body.architecture, {"pretrained": False, "two_stages": self.body.two_stages}
            self.features = self.body.features
        self.frozen: bool = getattr(self.body, "frozen", False)
        self.section = {"name": name, **values, "mirror": self.mirror}

    def forward(self, batch: Tensor) -> Tensor:
        if self.mirror and (self.frozen or not self.training):
            return (self.body(batch.flip(-1)) + self.body(batch)) / 2
        return self.body(batch)
