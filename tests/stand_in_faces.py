"""Stand-ins for faces, for YuNet and for a face net. OpenCV and onnxruntime run them as they would the real ones.

A face is a square. Its red and green say how far across and down it each pixel lies, and its blue says who it is.
Nothing else has any blue. So from any 8 x 8 pixels inside, the detector can work out where the whole face is.
"""

import json

import numpy as np
import onnx
from onnx import numpy_helper
from PIL import Image

from ladle.data.codecs.faces.alignment import ARCFACE


def face(person, shot=0):
    """112 x 112, and already aligned."""
    own, noise = (np.random.default_rng(seed).uniform(-1, 1, (4, 4)) for seed in (person, [person, shot + 1]))
    blue = (190 + 50 * own + 10 * noise).repeat(28, axis=0).repeat(28, axis=1)
    red, green = np.meshgrid(*[np.arange(112) * 255 / 112] * 2)
    return np.dstack([red, green, blue]).round().astype(np.uint8)


def photo(*faces, size=(240, 180)):
    """Each face is `(person, shot, left, top, side)`."""
    picture = Image.new("RGB", size, (90, 120, 0))
    for person, shot, left, top, side in faces:
        picture.paste(Image.fromarray(face(person, shot)).resize((side, side), Image.Resampling.BILINEAR), (left, top))
    return picture


def write_album(folder, people, each, first_shot=0):
    for person in people:
        (folder / f"p{person}").mkdir(parents=True, exist_ok=True)
        for shot in range(first_shot, first_shot + each):
            photo((person, shot, 10 + 20 * (shot % 6), 30, 80)).save(folder / f"p{person}" / f"{shot}.png")
    return folder


def _model(text, weights):
    model = onnx.parser.parse_model(f'<ir_version: 7, opset_import: ["" : 11]> {text}')
    for name, value in weights.items():
        value = np.asarray(value)
        model.graph.initializer.append(numpy_helper.from_array(value if "shape" in name else value.astype("f"), name))
    return model


def write_detector(path):
    """In complex numbers, a cell's colour is `z` and its slope `a`. The face's centre is then `z / a` away."""
    ramp, mean = np.tile((np.arange(8) - 3.5) / 336, (8, 1)), np.full((8, 8), 1 / 64)
    weights = {"half": [-0.5], "one": [1], "tiny": [1e-12], "eighth": [1 / 8], "zero": [0], "top": [0.45]}
    for name, channel, kernel in (("u", 2, mean), ("v", 1, mean), ("ax", 2, ramp), ("ay", 1, ramp)):
        weights[f"w{name}"] = np.eye(3)[channel][None, :, None, None] * kernel / 255
    offsets = np.array(ARCFACE) / 112 - 0.5
    to_points = [row for x, y in offsets for row in ([-1, 0, x, -y], [0, -1, y, x])]
    weights |= {"wpoints": np.array(to_points)[..., None, None] / 8, "bpoints": [3.5 / 8] * 10}
    weights |= {"wcentre": -np.eye(2, 4)[..., None, None] / 8, "bcentre": [3.5 / 8] * 2, "near": [0.06], "steep": [300]}
    weights |= {"wblue": -np.eye(1, 3)[..., None, None], "bblue": [0], "blue": [-100], "root": [0.5]}
    nodes = """
        u = Conv<strides=[8, 8], kernel_shape=[8, 8]>(input, wu, half)
        v = Conv<strides=[8, 8], kernel_shape=[8, 8]>(input, wv, half)
        ax = Conv<strides=[8, 8], kernel_shape=[8, 8]>(input, wax)
        ay = Conv<strides=[8, 8], kernel_shape=[8, 8]>(input, way)
        xx = Mul(ax, ax)  yy = Mul(ay, ay)  aa = Add(xx, yy)  norm = Add(aa, tiny)  length = Sqrt(norm)
        qx = Div(ax, norm)  minus = Div(ay, norm)  qy = Neg(minus)
        uqx = Mul(u, qx)  vqy = Mul(v, qy)  uqy = Mul(u, qy)  vqx = Mul(v, qx)  dx = Sub(uqx, vqy)  dy = Add(uqy, vqx)
        both = Concat<axis=1>(dx, dy, qx, qy)
        kps = Conv<kernel_shape=[1, 1]>(both, wpoints, bpoints)
        centre = Conv<kernel_shape=[1, 1]>(both, wcentre, bcentre)
        cells = Div(length, eighth)  logarithm = Log(cells)  side = Neg(logarithm)
        bbox = Concat<axis=1>(centre, side, side)
        dark = Conv<kernel_shape=[1, 1]>(input, wblue, bblue)
        darkest = MaxPool<strides=[8, 8], kernel_shape=[8, 8]>(dark)
        light = Neg(darkest)  margin = Add(light, blue)  inside = Sigmoid(margin)
        uu = Mul(u, u)  vv = Mul(v, v)  radius = Add(uu, vv)  far = Neg(radius)  room = Add(far, near)
        scaled = Mul(room, steep)  central = Sigmoid(scaled)  obj = Mul(inside, central)
        upright = Div(ax, length)  bonus = Mul(upright, root)  cls = Add(bonus, top)
    """
    outputs = []
    for name, channels in (("cls", 1), ("obj", 1), ("bbox", 4), ("kps", 10)):
        weights[f"shape_{name}"] = [1, -1, channels]
        for stride in (8, 16, 32):  # Only the first finds anything.
            source, cell = f"{name}{stride}", stride // 8
            nodes += f"{source}p = MaxPool<strides=[{cell}, {cell}], kernel_shape=[{cell}, {cell}]>({name})\n"
            nodes += f"{source}m = Mul({source}p, {'one' if stride == 8 else 'zero'})\n"
            nodes += f"{source}t = Transpose<perm=[0, 2, 3, 1]>({source}m)\n"
            nodes += f"{name}_{stride} = Reshape({source}t, shape_{name})\n"
            outputs.append(f"float[1, N{stride}, {channels}] {name}_{stride}")
    onnx.save(_model(f"yunet (float[1, 3, H, W] input) => ({', '.join(outputs)}) {{ {nodes} }}", weights), path)
    return path


def write_net(path, batch="1", metadata=None, seed=None):
    """Like SFace, it takes red, green and blue from 0 to 255, one image at a time. Only with a seed it sees all."""
    filters = np.zeros((16, 3, 112, 112))
    for cell in range(16):
        top, left = 28 * (cell // 4) + 8, 28 * (cell % 4) + 8
        filters[cell, 2, top : top + 12, left : left + 12] = 1 / 144
    filters -= filters.mean(axis=0)
    if seed is not None:
        filters = np.random.default_rng(seed).normal(0, 1e-3, filters.shape)
    nodes = "maps = Conv<kernel_shape=[112, 112]>(data, filters)  fc1 = Flatten(maps)"
    model = _model(
        f"net (float[{batch}, 3, 112, 112] data) => (float[{batch}, 16] fc1) {{ {nodes} }}", {"filters": filters}
    )
    if metadata:
        model.metadata_props.add(key="preprocessing", value=json.dumps(metadata))
    onnx.save(model, path)
    return path


def write_tiny_net(path):
    """With no weights: the mean colours of a 4 x 4 grid, less their own mean."""
    nodes = """
        grid = AveragePool<kernel_shape=[28, 28], strides=[28, 28]>(data)
        mean = GlobalAveragePool(grid)  centred = Sub(grid, mean)  fc1 = Flatten(centred)
    """
    onnx.save(_model(f"net (float[N, 3, 112, 112] data) => (float[N, 48] fc1) {{ {nodes} }}", {}), path)
    return path
