"""Classify photos with an exported model, and with only Pillow, NumPy and onnxruntime.

ladle export RUN -o model.onnx
python onnx_predict.py model.onnx a.jpg b.jpg
"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps


def centre(image, height, width):
    top, left = (image.height - height) // 2, (image.width - width) // 2
    return image.crop((left, top, left + width, top + height))


def prepare(path, how):
    """An 8-bit picture as the graph takes it: H x W x C bytes. `how` is the metadata's `input`."""
    (channels, height, width), crop = how["shape"], how["crop"]
    image = Image.open(path)
    if not isinstance(crop, list):
        least = round(how["jpeg_draft"] * max(height, width) / (crop or 1))
        image.draft(None, (least, least))
    image = ImageOps.exif_transpose(image).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, how["background"]), image)
    image = image.convert("L" if channels == 1 else "RGB")

    if isinstance(crop, list):
        image = centre(image, min(image.height, crop[0]), min(image.width, crop[1]))
    elif crop:
        image = centre(image, round(image.height * crop), round(image.width * crop))
    scales, inner = (height / image.height, width / image.width), (width, height)
    if how["fit"] == "crop":
        image = centre(image, round(height / max(scales)), round(width / max(scales)))
    elif how["fit"] == "pad":
        inner = round(image.width * min(scales)), round(image.height * min(scales))
    canvas = Image.new(image.mode, (width, height), how["padding"])
    canvas.paste(image.resize(inner, Image.Resampling.BILINEAR), ((width - inner[0]) // 2, (height - inner[1]) // 2))

    pixels = np.atleast_3d(canvas)
    return pixels if how["dtype"] == "uint8" else pixels.astype(np.float32) / 255


def predict(model, paths):
    """Return for each picture its label, and the probability of each class."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    about = json.loads(session.get_modelmeta().custom_metadata_map["ladle"])
    (probs,) = session.run(["probs"], {"input": np.stack([prepare(path, about["input"]) for path in paths])})
    each = [dict(zip(about["classes"], row, strict=True)) for row in probs.tolist()]
    return [{"label": label_of(own, about), "probs": own} for own in each]


def label_of(probs, about):
    """Of two uneven classes, the positive one is the label from a threshold on. Otherwise the likeliest is."""
    if positive := about.get("positive"):
        return positive if probs[positive] >= about["threshold"] else next(name for name in probs if name != positive)
    return max(probs, key=probs.get)


if __name__ == "__main__":
    for path, answer in zip(sys.argv[2:], predict(sys.argv[1], sys.argv[2:]), strict=True):
        print(json.dumps({"input": path, **answer}))
