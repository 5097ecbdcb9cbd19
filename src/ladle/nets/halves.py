"""The two halves of an autoencoder or a GAN: one from items down to a vector, and one from a vector up to items."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from ladle.data import Codec, Spec
from ladle.errors import LadleError
from ladle.files import Json
from ladle.nets.layers import SLOPE, Normalize, image_shape, stage_count, stage_width
from ladle.nets.own import Own, create_net, has_halves, own_encoder
from ladle.settings import Count, Fraction, Section, Whole, build, choose
from ladle.user_code import TARGET

LAST_SIDE = 7


class Up(nn.Module):
    """`logits` are unbounded. `finish` turns them into items: from 0 to 1, or else on the data's own scale."""

    def __init__(self, codec: Codec, layers: Sequence[nn.Module], head: Sequence[nn.Module]) -> None:
        super().__init__()
        self.layers, self.head = nn.Sequential(*layers), nn.Sequential(*head)
        self.scale = None if codec.layout == "planes" else Normalize(codec)

    def logits(self, codes: Tensor) -> Tensor:
        return self.head(self.layers(codes))

    def finish(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.scale is None else logits * self.scale.std + self.scale.mean

    def forward(self, codes: Tensor) -> Tensor:
        return self.finish(self.logits(codes))


@dataclass(frozen=True, kw_only=True)
class ConvHalves:
    """Strided convs between the image and a small map, and one dense layer of `hidden` units at the narrow end.

    An image is padded on the way down, and cut on the way up, to a canvas that halves evenly.
    """

    width: Count
    depth: Whole  # Further convs at each scale but the finest.
    hidden: Count

    def _plan(self, codec: Codec) -> tuple[list[int], tuple[int, int], tuple[int, int, int, int]]:
        """The channels at each scale, the smallest map's size, and the canvas's margins."""
        _, height, width = image_shape(codec, "net=conv")
        stages = stage_count((height, width), LAST_SIDE)
        rows, columns = -(-height // 2**stages), -(-width // 2**stages)
        widths = [stage_width(self.width, stage) for stage in range(stages)]
        return widths, (rows, columns), (0, columns * 2**stages - width, 0, rows * 2**stages - height)

    def down(self, codec: Codec, batch_norm: bool) -> tuple[nn.Sequential, int]:
        def after(channels: int) -> list[nn.Module]:
            return [*([nn.BatchNorm2d(channels)] if batch_norm else []), nn.LeakyReLU(SLOPE, inplace=True)]

        widths, (rows, columns), margins = self._plan(codec)
        layers = [Normalize(codec), *([nn.ZeroPad2d(margins)] if any(margins) else [])]
        layers += [nn.Conv2d(codec.shape[0], widths[0], 4, 2, 1), nn.LeakyReLU(SLOPE, inplace=True)]
        for narrow, wide in pairwise(widths):
            layers += [nn.Conv2d(narrow, wide, 4, 2, 1), *after(wide)]
            for _ in range(self.depth):
                layers += [nn.Conv2d(wide, wide, 3, padding=1), *after(wide)]
        layers += [nn.Flatten(), nn.Linear(widths[-1] * rows * columns, self.hidden), nn.LeakyReLU(SLOPE)]
        return nn.Sequential(*layers), self.hidden

    def up(self, codec: Codec, inputs: int) -> Up:
        def after(channels: int) -> list[nn.Module]:
            return [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]

        widths, (rows, columns), margins = self._plan(codec)
        layers: list[nn.Module] = []
        # Normalised unit by unit, these have to vary with the code. Without that, a GAN learns one image to a class.
        for few, many in pairwise([inputs, self.hidden, widths[-1] * rows * columns]):
            layers += [nn.Linear(few, many, bias=False), nn.BatchNorm1d(many), nn.ReLU(inplace=True)]
        layers.append(_ToMap(rows, columns))
        for wide, narrow in pairwise(reversed(widths)):
            for _ in range(self.depth):
                layers += [nn.Conv2d(wide, wide, 3, padding=1, bias=False), *after(wide)]
            layers += [nn.ConvTranspose2d(wide, narrow, 4, 2, 1, bias=False), *after(narrow)]
        # The last doubling is a shuffle of channels into pixels: on a CPU, a transposed conv to few channels is slow.
        head = [nn.Conv2d(widths[0], 4 * codec.shape[0], 3, padding=1), nn.PixelShuffle(2)]
        cut = 0, -margins[1], 0, -margins[3]
        return Up(codec, layers, [*head, *([nn.ZeroPad2d(cut)] if any(margins) else [])])


def resizing_up(codec: Codec, inputs: int, width: int) -> Up:
    """Enlarges and then convolves, which leaves no checkerboard (Odena et al., 2016)."""
    channels, *size = image_shape(codec, "net=projected")
    stages = stage_count(size, LAST_SIDE)
    sizes = [(-(-size[0] // 2**stage), -(-size[1] // 2**stage)) for stage in range(stages, 0, -1)]
    widths = [stage_width(width, stage) for stage in reversed(range(stages))]

    def after(channels: int) -> list[nn.Module]:
        return [nn.GroupNorm(1, channels), nn.LeakyReLU(SLOPE, inplace=True)]

    layers = [nn.Linear(inputs, widths[0] * math.prod(sizes[0]), bias=False), _ToMap(*sizes[0]), *after(widths[0])]
    for larger, (wide, narrow) in zip(sizes[1:], pairwise(widths), strict=True):
        layers += [nn.Upsample(larger), nn.Conv2d(wide, narrow, 3, padding=1, bias=False), *after(narrow)]
    return Up(codec, layers, [nn.Upsample(tuple(size), mode="bilinear"), nn.Conv2d(width, channels, 3, padding=1)])


class _ToMap(nn.Module):
    """Unflatten into the channels-last layout, which the convs that follow then keep."""

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__()
        self.size = rows, columns

    def forward(self, batch: Tensor) -> Tensor:
        return batch.unflatten(1, (*self.size, -1)).permute(0, 3, 1, 2)


@dataclass(frozen=True, kw_only=True)
class MlpHalves:
    width: Count
    depth: Whole
    dropout: Fraction  # On the way down.

    def down(self, codec: Codec, batch_norm: bool) -> tuple[nn.Sequential, int]:
        sizes = [math.prod(codec.shape), *[self.width] * self.depth]
        layers = [Normalize(codec), nn.Flatten()]
        for inputs, outputs in pairwise(sizes):
            layers += [nn.Linear(inputs, outputs), nn.LeakyReLU(SLOPE), nn.Dropout(self.dropout)]
        return nn.Sequential(*layers), sizes[-1]

    def up(self, codec: Codec, inputs: int) -> Up:
        sizes = [inputs, *[self.width] * self.depth]
        layers = [layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.LeakyReLU(SLOPE))]
        return Up(codec, layers, [nn.Linear(sizes[-1], math.prod(codec.shape)), nn.Unflatten(1, codec.shape)])


@dataclass(frozen=True)
class OwnHalves:
    """The `encoder` and the `decoder` of the user's module."""

    create: Callable[[], nn.Module]

    def _half(self, name: str) -> nn.Module:
        if not has_halves(net := self.create()):
            raise LadleError("For this task, the net needs an `encoder` and a `decoder` among its modules.")
        return net.get_submodule(name)

    def down(self, codec: Codec, batch_norm: bool) -> tuple[nn.Sequential, int]:
        return own_encoder(self._half("encoder"), codec)

    def up(self, codec: Codec, inputs: int) -> Up:
        decoder = Own(self._half("decoder"), None)
        decoder.probe(torch.zeros(2, inputs), codec.shape)
        return Up(codec, [decoder], [])


Halves = ConvHalves | MlpHalves | OwnHalves
HALVES: dict[str, Callable[..., ConvHalves | MlpHalves]] = {"conv": ConvHalves, "mlp": MlpHalves}
USUAL_HALVES = {"planes": "conv", "vector": "mlp", "tokens": "mlp"}


def read_halves(spec: Spec, section: Section, inputs: int, tied: bool = False) -> tuple[Halves, Json]:
    """The plan that a `net` section names, and the section with its defaults filled in. `inputs` is for the decoder.

    With `tied`, the halves of the user's module come from one instance, and so keep any weights that they share.
    """
    if TARGET in section:
        create = partial(create_net, spec, section, code_size=inputs, outputs=spec.shape[0])
        return OwnHalves(cache(create) if tied else create), {**section, "name": "own"}
    name = section.get("name", USUAL_HALVES[spec.codec.layout])
    kind, values = choose(HALVES, "net", {**section, "name": name})
    halves = build(kind, "net", values)
    return halves, {"name": name, **asdict(halves)}
