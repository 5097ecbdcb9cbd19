"""Make a set in MVTec's layout from good images alone, by painting defects into some. Settings are chosen on it.

python benchmarks/painted_defects.py GOOD OUT
"""

import argparse
import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

BLOCK = 20  # Images that were shot one after another may show the same part, so they are held out together.


def blob(size, centre, radius, random, blur):
    angles = np.linspace(0, 2 * np.pi, 9, endpoint=False)
    corners = centre + radius * random.uniform(0.5, 1.3, (9, 1)) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    ImageDraw.Draw(mask := Image.new("L", size)).polygon(corners.ravel().tolist(), 255)
    return mask.filter(ImageFilter.GaussianBlur(blur))


def painted(image, kind, random):
    """The image with a defect, and its mask."""
    pixels, side = np.asarray(image, float), (image.width * image.height) ** 0.5
    centre, paint = random.uniform(0.1, 0.9, 2) * image.size, pixels * random.choice([0.35, 0.55, 1.6])
    if kind == "spot":
        mask = blob(image.size, centre, side * random.uniform(0.012, 0.03), random, 1)
    elif kind == "scratch":
        steps = side * (random.normal(0, 0.025, 2) + random.normal(0, 0.012, (6, 2)))
        ImageDraw.Draw(mask := Image.new("L", image.size)).line((centre + steps.cumsum(0)).ravel().tolist(), 255, 2)
    elif kind == "chip":
        axis = random.integers(2)
        centre[axis] = random.choice([0.03, 0.97]) * image.size[axis]
        mask = blob(image.size, centre, side * random.uniform(0.04, 0.1), random, 1)
    elif kind == "stain":
        mask = blob(image.size, centre, side * random.uniform(0.12, 0.3), random, side / 40)
        paint = pixels * random.choice([0.7, 1.35])
    else:
        mask = blob(image.size, centre, side * random.uniform(0.06, 0.2), random, 2)
        middle = np.multiply.outer([0.3, 0.7], image.size).ravel().tolist()
        paint = np.asarray(image.rotate(90).resize(image.size, box=middle), float)
    opacity = np.asarray(mask)[..., None] / 255
    blended = (pixels + opacity * (paint - pixels)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(blended), mask.point(lambda value: 255 * (value > 127))


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("good", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    random, kinds = np.random.default_rng(0), ("spot", "scratch", "chip", "stain", "texture")
    files = sorted(args.good.iterdir(), key=lambda file: [*map(int, re.findall(r"\d+", file.stem))][::-1])
    for number, file in enumerate(files):
        image, is_held_out = Image.open(file).convert("RGB"), number // BLOCK % 4 == 3
        save(image, args.out / ("test" if is_held_out else "train") / "good" / f"{number}.png")
        if is_held_out:
            defective, mask = painted(image, kind := kinds[number % len(kinds)], random)
            save(defective, args.out / "test" / kind / f"{number}.png")
            save(mask, args.out / "ground_truth" / kind / f"{number}_mask.png")


if __name__ == "__main__":
    main()
