"""segmentation-models-pytorch's U-Net on a pretrained ResNet-18, trained until a time is up, and then tested.

python smp_unet.py FOLDER SECONDS

FOLDER has train/ and test/, each with images/ and masks/ of class numbers, and 255 for void.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import segmentation_models_pytorch as smp
import torch
import torch.nn.functional as F
from PIL import Image

IMPORT_SECONDS = 5
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
FOR_THE_TEST = 0.1  # Of the time.


def read(split):
    return [
        torch.from_numpy(np.stack([Image.open(file) for file in sorted(Path(sys.argv[1], split, kind).iterdir())]))
        for kind in ("images", "masks")
    ]


def logits(images):
    batch, (height, width) = (images.permute(0, 3, 1, 2) / 255 - MEAN) / STD, images.shape[1:3]
    return net(F.pad(batch, (0, -width % 32, 0, -height % 32)))[..., :height, :width]


began = time.monotonic() - IMPORT_SECONDS
torch.manual_seed(0)
images, masks = read("train")
classes = int(masks[masks != 255].max()) + 1
net = smp.Unet("tu-resnet18", encoder_weights="imagenet", classes=classes).to(memory_format=torch.channels_last)
optimizer, dice = torch.optim.AdamW(net.parameters()), smp.losses.DiceLoss("multiclass", ignore_index=255)
start, end = time.monotonic(), began + (1 - FOR_THE_TEST) * float(sys.argv[2])
while (now := time.monotonic()) < end:
    optimizer.param_groups[0]["lr"] = 2e-3 * (end - now) / (end - start)
    rows, axes = torch.randint(len(images), [4]), [2] if torch.rand(()) < 0.5 else []
    found, truth = logits(images[rows].flip(axes)), masks[rows].flip(axes).long()
    optimizer.zero_grad()
    (F.cross_entropy(found, truth, ignore_index=255) + dice(found.contiguous(), truth)).backward()
    optimizer.step()

net.eval()
images, masks = read("test")
with torch.no_grad():
    answers = torch.cat([logits(some).argmax(dim=1).byte() for some in images.split(4)])
counts = (masks[masks != 255].long() * classes + answers[masks != 255]).bincount(minlength=classes**2).view(classes, -1)
each = counts.diag() / (counts.sum(0) + counts.sum(1) - counts.diag())
print(json.dumps({"iou": each.nanmean().item(), "each": each.tolist()}))
