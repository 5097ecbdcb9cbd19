"""Fixed feature spaces, in which sets of samples are compared. A space that changes has to change its name."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.data import Codec
from ladle.data.codecs.image import ImageCodec
from ladle.errors import LadleError
from ladle.nets.encoders.hub.images import ImageEncoder
from ladle.nets.layers import Normalize

Space = Callable[[Tensor], Tensor]


class RandomConvSpace:
    """Three convs with random weights on the image at 32x32, averaged over each quarter: 256 features."""

    name = "random-conv-v1"
    LAYERS = ((32, 5, 2), (64, 3, 2), (64, 3, 1))  # Channels, kernel, stride.
    GAIN = 10  # Brings distances into a range that is easy to read.

    def __init__(self, channels: int) -> None:
        random = np.random.RandomState(0)  # The one generator whose stream NumPy promises never to change.
        self.layers = []
        for outputs, kernel, stride in self.LAYERS:
            weight = random.normal(0, math.sqrt(2 / (channels * kernel**2)), (outputs, channels, kernel, kernel))
            # Kernels that sum to zero answer to edges and texture, which plain brightness would drown.
            weight[outputs // 8 :] -= weight[outputs // 8 :].mean(axis=(2, 3), keepdims=True)
            self.layers.append((torch.tensor(weight, dtype=torch.float32), stride))
            channels = outputs

    def __call__(self, batch: Tensor) -> Tensor:
        with torch.autocast(batch.device.type, enabled=False):
            batch = F.interpolate(batch.float().clamp(0, 1), (32, 32), mode="bilinear", antialias=True) * 2 - 1
            for weight, stride in self.layers:
                batch = F.conv2d(batch, weight.to(batch.device), stride=stride, padding=weight.shape[-1] // 2).relu_()
            return F.avg_pool2d(batch, 4).flatten(1) * self.GAIN


class RandomReluSpace:
    """One layer of random weights on the standardised values: 256 features.

    On the values themselves, a Gaussian with the right mean and covariance would look perfect.
    """

    name = "random-relu-v1"

    def __init__(self, codec: Codec) -> None:
        random, length = np.random.RandomState(0), math.prod(codec.shape)
        self.normalize = Normalize(codec)
        self.weight = torch.tensor(random.normal(0, length**-0.5, (length, 256)), dtype=torch.float32)
        self.bias = torch.tensor(random.normal(0, 1, 256), dtype=torch.float32)

    def __call__(self, batch: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return (self.normalize(batch.float().cpu()).flatten(1) @ self.weight + self.bias).relu().to(batch.device)


def feature_space(codec: Codec) -> RandomConvSpace | RandomReluSpace:
    return RandomConvSpace(codec.shape[0]) if codec.layout == "planes" else RandomReluSpace(codec)


class InceptionSpace:
    """The standard space of FID. It needs the extra `fid`, and downloads its weights."""

    def __init__(self, codec: Codec) -> None:
        if codec.layout != "planes" or codec.shape[0] not in (1, 3):
            raise LadleError("task.fid is for grey or colour images.")
        try:
            from torch_fidelity import FeatureExtractorInceptionV3
        except ImportError as error:
            raise LadleError(
                "task.fid needs Ladle's extra 'fid'. Install it with: pip install torch-fidelity"
            ) from error
        try:
            self.net = FeatureExtractorInceptionV3("inception-v3-compat", ["2048"], verbose=False).eval()
        except OSError as error:
            raise LadleError(f"Cannot fetch Inception's weights ({error}). Use task.fid=false.") from error

    def __call__(self, batch: Tensor) -> Tensor:
        pixels = batch.clamp(0, 1).mul(255).round().byte().expand(-1, 3, -1, -1)
        return torch.cat([self.net.to(batch.device)(part)[0] for part in pixels.split(32)])


class PretrainedSpace:
    """These are the features that a pretrained encoder from the hub gives for images at 112 px."""

    SIDE = 112
    CHUNK = 32

    def __init__(self, name: str) -> None:
        self.name, codec = name, ImageCodec(shape=(3, self.SIDE, self.SIDE))
        with torch.random.fork_rng(devices=[]):  # Whether a run has a judge must not change its weights.
            self.encoder = ImageEncoder(codec, name, frozen=True, folder=None, config=None, pooling="own", int8=False)

    @torch.no_grad()
    def __call__(self, batch: Tensor) -> Tensor:
        self.encoder.to(batch.device)
        with torch.autocast(batch.device.type, enabled=False):
            return torch.cat([self._features(part.float()) for part in batch.split(self.CHUNK)])

    def _features(self, batch: Tensor) -> Tensor:
        return self.encoder(F.interpolate(batch, self.SIDE, mode="bicubic", antialias=True).clamp(0, 1)).pooled


def pretrained_space(name: str, codec: Codec) -> PretrainedSpace:
    if codec.modality != "image" or codec.shape[0] not in (1, 3):
        raise LadleError("task.judge is for grey or colour images.")
    return _loaded(name)


@cache
def _loaded(name: str) -> PretrainedSpace:
    with torch.inference_mode(False):  # It outlives the validation that may have asked for it.
        return PretrainedSpace(name)
