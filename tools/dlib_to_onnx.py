"""Turn dlib's face net into a file for `net=onnx`.

python tools/dlib_to_onnx.py dlib_face_recognition_resnet_model_v1.dat OUT.onnx

The weights are in the public domain, at https://github.com/davisking/dlib-models.
"""

import argparse
import io
import json
import math
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.files import writing

SIDE = 150
STAGES = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))  # Channels and blocks. All but the first start by halving.
METADATA = {
    "mean": [122.782, 117.001, 104.298],
    "std": [256, 256, 256],
    # Where YuNet's five points lie in the crops that dlib's own aligner makes.
    "template": [[46.2, 46.6], [102.0, 46.2], [73.5, 79.0], [50.4, 103.8], [99.3, 103.0]],
    # Measured on up to 8 photos of each of the 4,038 people in LFW's peopleDevTrain.txt.
    "threshold": 0.906,
    "false_accepts": [[0.5, 0.837], [0.1, 0.88], [0.01, 0.909], [1e-3, 0.927], [1e-4, 0.942], [1e-5, 0.953]],
}


class Weights:
    """The tensors of a `.dat` file, in order. Each layer is its name and then one tensor with all of its weights."""

    def __init__(self, content: bytes) -> None:
        self.content, self.file = content, io.BytesIO(content)

    def _integer(self) -> int:
        """A byte for the length, and then that many in little-endian order."""
        return int.from_bytes(self.file.read(self.file.read(1)[0]), "little")

    def next(self, layer: bytes, settings: int = 0) -> Tensor:
        """Some layers have integer `settings` before the tensor. That starts with a version and four sizes."""
        self.file.seek(self.content.index(layer, self.file.tell()) + len(layer))
        shape = [self._integer() for _ in range(settings + 5)][-4:]
        return torch.tensor(np.frombuffer(self.file.read(4 * math.prod(shape)), "<f4"))


def convolution(weights: Weights, inputs: int, outputs: int, size: int, stride: int) -> nn.Conv2d:
    """With the affine layer after it folded in. dlib pads only where the stride is 1."""
    conv = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2 if stride == 1 else 0)
    filters, bias = weights.next(b"con_4").split([conv.weight.numel(), outputs])
    gain, shift = weights.next(b"affine_").chunk(2)
    conv.weight.data = filters.view_as(conv.weight) * gain[:, None, None, None]
    conv.bias.data = bias * gain + shift
    return conv


class Block(nn.Module):
    def __init__(self, weights: Weights, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = convolution(weights, inputs, outputs, 3, stride)
        self.second = convolution(weights, outputs, outputs, 3, 1)
        self.skip = nn.AvgPool2d(2) if stride == 2 else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        """dlib adds tensors of different sizes as if both were filled up with zeros."""
        branch, skipped = self.second(self.first(maps).relu()), self.skip(maps)
        rim, channels = skipped.shape[2] - branch.shape[2], branch.shape[1] - skipped.shape[1]
        if rim:
            branch = F.pad(branch, (0, rim, 0, rim))
        if channels:
            skipped = F.pad(skipped, (0, 0, 0, 0, 0, channels))
        return (branch + skipped).relu()


def read_net(content: bytes) -> nn.Module:
    weights, channels = Weights(content), 32
    layers = [convolution(weights, 3, channels, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2)]
    for stage, (width, blocks) in enumerate(STAGES):
        for block in range(blocks):
            layers.append(Block(weights, channels, width, stride=2 if stage and not block else 1))
            channels = width
    head = nn.Linear(channels, 128, bias=False)
    head.weight.data = weights.next(b"fc_2", settings=2).view(channels, 128).T
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), head).eval()


def convert(content: bytes) -> bytes:
    example, batch = torch.zeros(2, 3, SIDE, SIDE), {0: torch.export.Dim("batch")}
    program = torch.onnx.export(read_net(content), (example,), dynamic_shapes=(batch,), verbose=False)
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # They hold stack traces.
    model.metadata_props.add(key="preprocessing", value=json.dumps(METADATA))
    return model.SerializeToString()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dat", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    try:
        converted = convert(args.dat.read_bytes())
    except (OSError, ValueError, IndexError, RuntimeError) as error:
        parser.error(f"{args.dat} is not dlib_face_recognition_resnet_model_v1.dat, unpacked and whole ({error}).")
    with writing(args.out) as file:
        file.write(converted)
