"""A multilayer perceptron."""

import math

from torch import Tensor, nn

from ladle.data import Codec
from ladle.nets.encoders.features import Features
from ladle.nets.layers import Normalize
from ladle.settings import Count, Fraction, Whole


class Mlp(nn.Sequential):
    """Features of any data, flattened. With `depth` 0 they are the standardised input."""

    def __init__(self, codec: Codec, *, width: Count, depth: Whole, dropout: Fraction) -> None:
        super().__init__(Normalize(codec), nn.Flatten())
        self.features = math.prod(codec.shape)
        for _ in range(depth):
            self.extend([nn.Linear(self.features, width), nn.ReLU(), nn.Dropout(dropout)])
            self.features = width

    def forward(self, batch: Tensor) -> Features:
        return Features(super().forward(batch))
