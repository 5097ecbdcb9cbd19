"""The time that one batch takes with a flip, a rotation and a change of colour, by Ladle's keys and by each library.

python benchmarks/augment_cost.py
"""

import statistics
import timeit

import torch

from ladle.augment import Augment

V2, KORNIA = "torchvision.transforms.v2", "kornia.augmentation"


def target(name, *arguments, **keys):
    return {"_target_": name, "_args_": list(arguments), **keys}


SECTIONS = {
    "built in": {"flip": True, "rotate": 15.0, "brightness": 0.2, "contrast": 0.2},
    "Kornia": target(
        f"{KORNIA}.AugmentationSequential",
        target(f"{KORNIA}.RandomHorizontalFlip"),
        target(f"{KORNIA}.RandomRotation", 15.0, p=1.0),
        target(f"{KORNIA}.ColorJiggle", 0.2, 0.2),
    ),
    "Albumentations": target(
        "albumentations.Compose",
        [
            target("albumentations.HorizontalFlip"),
            target("albumentations.Rotate", 15, p=1.0),
            target("albumentations.RandomBrightnessContrast", 0.2, 0.2, p=1.0),
        ],
    ),
    "torchvision": target(
        f"{V2}.Compose",
        [
            target(f"{V2}.RandomHorizontalFlip"),
            target(f"{V2}.RandomRotation", 15),
            target(f"{V2}.ColorJitter", 0.2, 0.2),
        ],
    ),
}

if __name__ == "__main__":
    for shape in ((128, 3, 32, 32), (32, 3, 224, 224)):
        batch = torch.rand(shape).contiguous(memory_format=torch.channels_last)
        for name, section in SECTIONS.items():
            augment = Augment.read(section)
            seconds = timeit.repeat(lambda: augment(batch), number=1, repeat=15)  # noqa: B023
            print(f"{'x'.join(map(str, shape))}, {name}: {1000 * statistics.median(seconds):.1f} ms")
