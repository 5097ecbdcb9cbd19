"""A U-Net: from an image to another of the same size, with a path across at every scale."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data import Codec
from ladle.nets.layers import Normalize, image_shape, stage_count, stage_width
from ladle.settings import Count

LAST_SIDE = 8
Norm = Callable[[int], nn.Module]  # From a number of channels.


class UNet(nn.Module):
    def __init__(self, codec: Codec, outputs: int, norm: Norm = nn.BatchNorm2d, *, width: Count) -> None:
        super().__init__()
        channels, *size = image_shape(codec, "net=unet")
        stages = stage_count(size, LAST_SIDE)
        widths = [stage_width(width, stage) for stage in range(stages + 1)]
        conv = partial(_conv, norm)
        self.stem = nn.Sequential(Normalize(codec), conv(channels, width))
        self.downs = nn.ModuleList(nn.Sequential(conv(a, b, stride=2), conv(b, b)) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(conv(a + b, b) for a, b in pairwise(reversed(widths)))
        self.head = nn.Conv2d(width, outputs, 3, padding=1)

    def maps(self, batch: Tensor) -> list[Tensor]:
        maps = [self.stem(batch)]
        for down in self.downs:
            maps.append(down(maps[-1]))
        return maps

    def embed(self, batch: Tensor) -> Tensor:
        return self.maps(batch)[-1].mean(dim=(2, 3))

    def forward(self, batch: Tensor) -> Tensor:
        *across, batch = self.maps(batch)
        for up, finer in zip(self.ups, reversed(across), strict=True):
            batch = up(torch.cat([F.interpolate(batch, finer.shape[2:]), finer], dim=1))
        return self.head(batch)


def _conv(norm: Norm, inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(conv, norm(outputs), nn.ReLU(inplace=True))
