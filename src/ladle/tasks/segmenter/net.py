"""A pretrained encoder with a light decoder that also sees the pixels, or a net that does it all."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data import Codec, Spec
from ladle.errors import LadleError
from ladle.nets import Net
from ladle.nets.encoders import Encoder, option_of
from ladle.nets.encoders.backbone import Backbone
from ladle.nets.encoders.hub.images import ImageEncoder
from ladle.nets.layers import Normalize, evaluating
from ladle.nets.own import Own, create_net, example_of
from ladle.nets.unet import UNet
from ladle.settings import Count, Section, build, check, choose, defaults
from ladle.tasks.segmenter.classes import masks_of

DEFAULTS = defaults("task/segmenter")["net"]
PATCH = 14  # The decoder joins the encoder's maps on a grid of about so many pixels.
LAYERS, STAGES = 4, 3  # It takes so many of a transformer's layers, or the last stages of a net whose maps shrink.


class MapEncoder(Encoder):
    """Its features are the maps of some layers, end to end, so that they are cached like any others."""

    kept_as = torch.float16

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__(spec, section)
        with torch.no_grad(), evaluating(self):
            self.shapes = [tuple(one.shape[1:]) for one in self.maps(example_of(spec.codec)[:1])]
        self.features = sum(map(math.prod, self.shapes))

    def maps(self, batch: Tensor) -> list[Tensor]:
        """Return each map as N x H x W x C."""
        if not isinstance(self.body, Backbone | ImageEncoder) or not (layers := self.body.layers(batch)[1]):
            raise LadleError("A segmenter needs an encoder with feature maps. Use net=hub, net=timm or net=unet.")
        is_flat = layers[0].shape == layers[-1].shape
        chosen = layers[:: -max(1, len(layers) // LAYERS)][:LAYERS] if is_flat else layers[-STAGES:]
        return [one.permute(0, 2, 3, 1) for one in chosen]

    def pooled(self, batch: Tensor) -> Tensor:
        return torch.cat([one.flatten(1) for one in self.maps(batch)], dim=1)

    def unflattened(self, features: Tensor) -> list[Tensor]:
        parts = features.split([*map(math.prod, self.shapes)], dim=1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, self.shapes, strict=True)]


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True))


def _resized(maps: Tensor, size: Sequence[int]) -> Tensor:
    return maps if list(maps.shape[2:]) == list(size) else F.interpolate(maps, list(size), mode="bilinear")


class Decoder(nn.Module):
    """The encoder's maps say what is where. The pixels, at a quarter and at half of the size, say where it ends."""

    def __init__(self, codec: Codec, channels: Sequence[int], classes: int, width: int) -> None:
        super().__init__()
        self.entries = nn.ModuleList(nn.Linear(count, 8 * width, bias=False) for count in channels)
        self.context = nn.Sequential(
            *(nn.BatchNorm2d(8 * width), nn.ReLU(True), nn.Dropout2d(0.1), _conv(8 * width, 8 * width)),
            *(nn.Conv2d(8 * width, 32 * width, 1), nn.PixelShuffle(4)),
        )
        self.to_half = nn.Sequential(Normalize(codec), _conv(codec.shape[0], width, 2))
        self.to_quarter = _conv(width, 2 * width, 2)
        self.at_quarter, self.narrow = _conv(4 * width, 2 * width), nn.Conv2d(2 * width, width, 1)
        self.at_half = _conv(width, width)
        self.coarse, self.fine = nn.Conv2d(2 * width, classes, 1), nn.Conv2d(width, classes, 1)

    def forward(self, maps: Sequence[Tensor], images: Tensor) -> Tensor:
        grid = [-(-side // PATCH) for side in images.shape[2:]]
        each = (_resized(entry(one).permute(0, 3, 1, 2), grid) for entry, one in zip(self.entries, maps, strict=True))
        quarter = self.to_quarter(half := self.to_half(images))
        context = _resized(self.context(sum(each)), quarter.shape[2:]).contiguous(memory_format=torch.channels_last)
        quarter = self.at_quarter(torch.cat([context, quarter], dim=1))
        half = self.at_half(half + _resized(self.narrow(quarter), half.shape[2:]))
        return _resized(self.fine(half) + _resized(self.coarse(quarter + context), half.shape[2:]), images.shape[2:])


class EncoderDecoder(Net):
    def __init__(self, spec: Spec, section: Section, width: int) -> None:
        super().__init__()
        self.encoder = MapEncoder(spec, section)
        self.decoder = Decoder(
            spec.codec, [shape[2] for shape in self.encoder.shapes], len(masks_of(spec).names), width
        )
        self.section = self.encoder.architecture() | {"decoder_width": width}

    def forward(self, images: Tensor, features: Tensor | None = None) -> Tensor:
        """Return the logits, as N x classes x H x W. A frozen encoder's `features` may come from the cache."""
        is_learning_alone = self.training and self.encoder.frozen
        if features is None and is_learning_alone:
            features = self.encoder.pooled(images).to(self.encoder.kept_as)
        maps = self.encoder.maps(images) if features is None else self.encoder.unflattened(features.float())
        if is_learning_alone and torch.rand(()) < 0.5:  # Mirroring is the one augmentation that cached maps allow.
            return self.decoder([one.flip(2) for one in maps], images.flip(3)).flip(3)
        return self.decoder(maps, images)

    def embed(self, batch: Tensor) -> Tensor:
        return self.encoder(batch).pooled


class WholeNet(Net):
    """A U-Net from scratch, or the user's own net, which gives a logit for each class and pixel."""

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        classes, self.section = len(masks_of(spec).names), dict(section)
        self.body: Own | UNet
        if option_of(section) == "own":
            self.body = Own(create_net(spec, section, classes=classes, outputs=classes), spec.codec)
            self.body.probe(example_of(spec.codec), (classes, *spec.shape[1:]))
        else:
            self.body = build(UNet, "net", choose({"unet": UNet}, "net", section)[1], spec.codec, classes)

    def forward(self, images: Tensor, features: None = None) -> Tensor:
        return self.body(images)

    def embed(self, batch: Tensor) -> Tensor:
        return self.body.embed(batch) if isinstance(self.body, UNet) else self(batch).mean(dim=(2, 3))


def build_net(spec: Spec, section: Section) -> Net:
    rest = {**DEFAULTS, **(section or {"name": "unet"})}
    width = check("net.decoder_width", rest.pop("decoder_width"), Count)
    is_whole = option_of(rest) == "own" or rest["name"] == "unet"
    return WholeNet(spec, rest) if is_whole else EncoderDecoder(spec, rest, width)
