import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import ladle
from tests.support import augmentation, cli, refusal, results

COMMAND = "train", "recipe=autoencoder/image_to_image", "net.width=8", "run.dir=run"


@pytest.mark.parametrize("geometry", [{"flip": True, "shift": 0.2}, {"rotate": 40, "scale": 0.3, "crop": 0.5}])
def test_an_image_and_its_target_move_alike_and_a_mask_is_not_blended(geometry):
    torch.manual_seed(0)
    mask = torch.zeros(20, 1, 32, 32)
    mask[..., 4:20, 10:16] = 1
    images, targets = augmentation(**geometry).pair(mask, mask, False, torch.ones(()))
    assert torch.equal(images, targets)
    images, masks = augmentation(**geometry, brightness=0.1).pair(mask, mask, True, torch.ones(()))
    assert masks.unique().tolist() == [0, 1]
    assert ((images > 0.5) != masks).float().mean() < 0.005 < (mask != masks).float().mean() / 10


def test_masks_are_learnt_and_come_back_in_their_own_values(masks):
    cli(*COMMAND, f"data.path={masks}", "trainer.max_steps=120", "optim.lr=0.03")
    assert results("run")["test"]["iou"] > 0.9
    assert cli("eval", "run", masks).json == results("run")["test"]
    cli("reconstruct", "run", masks / "images" / "3.png", "-o", "out")
    assert (np.array(Image.open("out/3.png")) == np.array(Image.open(masks / "masks" / "3.png"))).mean() > 0.97
    tiles = Image.open("run/media/val/reconstructions/step-000120.png")
    inputs, targets, outputs = np.split(np.array(tiles)[2:].astype(int), 3)
    assert np.abs(targets - outputs).mean() < 10 < np.abs(targets - inputs).mean()


def test_target_images_from_a_table(masks):
    shutil.copytree(masks / "images", "before")
    Path("after").mkdir()
    for file in Path("before").iterdir():
        ImageOps.invert(Image.open(file)).save(Path("after", file.name))
    Path("pairs.csv").write_text("from,to\n" + "".join(f"before/{n}.png,after/{n}.png\n" for n in range(40)))
    said = cli(*COMMAND, "data.path=pairs.csv", "data.input=from", "data.target=to", "trainer.max_steps=2").err
    assert "look like masks" not in said
    assert results("run")["baseline"]["mse"] < 1e-4  # A linear filter can invert.
    assert ladle.load("run").reconstruct("before/0.png").shape == (1, 16, 16, 3)


def test_targets_that_are_missing(masks, colours):
    assert "images/ and masks/" in refusal(*COMMAND, f"data.path={colours}")
    shutil.copytree(masks, "data")
    Path("data/masks/7.png").unlink()
    assert "1 image with no target: images/7.png" in cli(*COMMAND, "data.path=data", "trainer.max_steps=1").err


def test_masks_with_many_colours_bring_a_warning_and_can_be_forced(masks):
    shutil.copytree(masks, "data")
    for number, file in enumerate(sorted(Path("data/masks").iterdir()), 1):
        Image.fromarray(np.array(Image.open(file)) * np.uint8(number)).save(file)
    command = *COMMAND, "data.path=data", "trainer.max_steps=1"
    assert "look like masks, but have over 32 colours" in cli(*command).err
    assert "iou" not in results("run")["test"]

    cli(*command, "data.force_labels=true", "run.dir=forced")
    assert "iou" in results("forced")["test"]
    assert ladle.load("forced").spec.output.colours == tuple(0x010101 * grey for grey in range(41))


def test_masks_saved_as_jpeg_bring_the_warning_too(masks):
    shutil.copytree(masks / "images", "data/images")
    Path("data/masks").mkdir()
    for file in (masks / "masks").iterdir():
        Image.fromarray(np.array(Image.open(file)) * 255).resize((100, 100)).save(f"data/masks/{file.stem}.jpg")
    assert "save them as PNG" in cli(*COMMAND, "data.path=data", "trainer.max_steps=1").err


@pytest.mark.parametrize(
    ("kind", "name"), [(np.uint16, "{}_GT.png"), (np.int32, "{}.tif"), (np.float32, "{}.tif"), (np.float32, None)]
)
def test_masks_of_wider_numbers_keep_their_classes(masks, kind, name):
    images = np.stack([Image.open(masks / "images" / f"{number}.png") for number in range(12)])
    marks = np.stack([Image.open(masks / "masks" / f"{number}.png") for number in range(12)]).astype(kind)
    marks[::2, 0] = 2
    if name is None:
        np.savez("data.npz", x=images, masks=marks)
    else:
        for folder, values, pattern in (("images", images, "{}.png"), ("masks", marks, name)):
            Path("data", folder).mkdir(parents=True)
            for number, one in enumerate(values):
                Image.fromarray(one).save(Path("data", folder, pattern.format(number)))
    cli(*COMMAND, f"data.path={'data' if name else 'data.npz'}", "trainer.max_steps=1")
    assert ladle.load("run").spec.output.colours == (0, 0x010101, 0x020202)
