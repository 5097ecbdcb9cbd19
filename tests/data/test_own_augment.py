import random
from pathlib import Path

import numpy as np
import pytest
import torch

from ladle.data.codecs.image import ImageCodec
from ladle.errors import LadleError
from tests.runs.commands import training
from tests.support import assert_same_run, augmentation, cli, refusal, results, same_weights

pytestmark = pytest.mark.filterwarnings("ignore")


def rolled(image):
    return image.roll((random.randrange(16), int(np.random.randint(16))), (1, 2)).flip(int(torch.randint(1, 3, ())))


def rolled_with_target(image, target=None):
    both = rolled(image if target is None else torch.cat([image, target]))
    return both * 0.9 if target is None else (both[:3] * 0.9, both[3:])


def dimmed(image):
    return image * 0.5


def noisy(image):
    return image + torch.randn_like(image)


def target(name, **arguments):
    return {"_target_": name, **arguments}


V2 = "torchvision.transforms.v2"
TRANSFORMS = {
    "torchvision": target(
        f"{V2}.Compose",
        transforms=[
            target(f"{V2}.RandomAffine", degrees=0, translate=[0.3, 0.3]),
            target(f"{V2}.ColorJitter", brightness=0.1),
        ],
    ),
    "kornia": target(
        "kornia.augmentation.AugmentationSequential",
        _args_=[
            target("kornia.augmentation.RandomCrop", size=[16, 16], padding=4),
            target("kornia.augmentation.ColorJiggle", brightness=0.1),
        ],
    ),
    "albumentations": target("albumentations.Affine", translate_px=[-4, 4], p=1),
    "function": target(f"{__name__}.rolled"),
    "function of both": target(f"{__name__}.rolled_with_target"),
}


def squares():
    masks = torch.zeros(12, 1, 16, 16)
    masks[..., 5:9, 6:12] = 1
    return masks.expand(-1, 3, -1, -1) * 0.9, masks


@pytest.mark.parametrize("name", TRANSFORMS)
def test_each_item_has_its_own_draws_and_its_mask_moves_with_it(name):
    augment, (images, masks) = augmentation(**TRANSFORMS[name]), squares()
    torch.manual_seed(0)
    moved, marked = augment.pair(images, masks, True, torch.ones(()))
    assert len(marked.unique(dim=0)) > 6
    assert marked.unique().tolist() == [0, 1]
    assert torch.equal(moved[:, :1] > 0.5, marked.bool())
    assert all(torch.equal(*both) for both in zip((images, masks), squares(), strict=True))
    assert len(augment(images).unique(dim=0)) > 6


@pytest.mark.parametrize("name", ["torchvision", "kornia", "albumentations", "function"])
def test_a_resume_is_exact(name, people, signal_after):
    Path("mine.yaml").write_text(str({"augment": TRANSFORMS[name]}))

    def words(run):
        return "train", "recipe=mine.yaml", f"data.path={people}", "trainer.max_steps=6", f"run.dir={run}"

    cli(*words("unbroken"))
    signal_after(3)
    cli(*words("run"), code=143)
    cli("resume", "run", "--trust-code")
    assert_same_run("unbroken", "run")
    cli(*words("plain"), "augment=none")
    assert not same_weights("plain", "run")


def test_arguments_need_no_plus_and_the_model_needs_no_trust(masks):
    own = f"augment._target_={V2}.RandomAffine", "augment.degrees=10", "augment.scale=[0.9,1.1]"
    cli("train", "recipe=autoencoder/image_to_image", f"data.path={masks}", *own, "trainer.max_steps=2", "run.dir=run")
    assert "iou" in results("run")["test"]
    cli("reconstruct", "run", masks / "images/0.png", "-o", "mask.png")


@pytest.mark.parametrize("name", ["dimmed", "noisy"])
def test_a_function_that_would_spoil_the_mask_is_refused(name):
    with pytest.raises(LadleError, match=r"function of \(image, target\)"):
        augmentation(**target(f"{__name__}.{name}")).pair(*squares(), True, torch.ones(()))


def test_a_change_of_shape_and_a_broken_gradient_are_refused(people):
    def words(task):
        return [word for word in training(task, people, "run") if word != "augment=strong"]

    assert "3x16x16 to 3x8x8" in refusal(*words("classifier"), f"augment._target_={V2}.RandomCrop", "augment.size=8")
    assert not Path("run").exists()
    assert "torch's operations" in refusal(*words("gan"), "augment._target_=albumentations.HorizontalFlip")


@pytest.mark.parametrize(
    ("transform", "cure"),
    [
        (target(f"{V2}.Normalize", mean=[0.5], std=[0.5]), "Drop its Normalize"),
        (target("albumentations.Normalize"), "Drop its Normalize"),
        (target("albumentations.pytorch.ToTensorV2"), "Drop ToTensorV2"),
        (target("builtins.id"), "keep an item's shape"),
        (target("builtins.repr"), "as a tensor, and return one"),
    ],
)
def test_the_usual_end_of_a_pipeline_is_refused(transform, cure):
    with pytest.raises(LadleError, match=cure):
        augmentation(**transform).check(ImageCodec(shape=(3, 16, 16)))
