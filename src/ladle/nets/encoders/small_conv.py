"""A small conv net that trains quickly from scratch."""

from torch import Tensor, nn

from ladle.data import Codec
from ladle.nets.encoders.features import Features
from ladle.nets.layers import Normalize, image_shape, stage_width
from ladle.settings import Count, Fraction

LAST_SIDE = 4  # The map is halved until it is no larger than this.


class SmallConv(nn.Sequential):
    """Stages that halve the map and double the width, as many as the image needs. The features are the last map.

    Each stage has `depth` convs, but the first, where a conv costs most, has `stem`. Pooling comes before batch
    norm and ReLU, which then touch a quarter of the values.
    """

    def __init__(self, codec: Codec, *, width: Count, depth: Count, stem: Count, dropout: Fraction) -> None:
        channels, rows, columns = image_shape(codec, "net=small_conv")
        super().__init__(Normalize(codec))
        stage = 0
        while stage < 2 or max(rows, columns) > LAST_SIDE:
            wider = stage_width(width, stage)
            pool = max(rows, columns) > LAST_SIDE
            self.extend(_conv(channels, wider, pool))
            for _ in range((depth if stage else stem) - 1):
                self.extend(_conv(wider, wider, pool=False))
            if pool:
                rows, columns = -(-rows // 2), -(-columns // 2)
            channels, stage = wider, stage + 1
        self.extend([nn.Flatten(), nn.Dropout(dropout)])
        self.features, self.last_map = channels * rows * columns, (channels, rows, columns)

    def forward(self, batch: Tensor) -> Features:
        flat = super().forward(batch)
        return Features(flat, flat.unflatten(1, self.last_map))


def _conv(inputs: int, outputs: int, pool: bool) -> list[nn.Module]:
    pooling = [nn.MaxPool2d(2, ceil_mode=True)] if pool else []  # Rounding down would drop an odd map's edge.
    conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return [conv, *pooling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
