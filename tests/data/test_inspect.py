import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support import cli, table


def scene(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((48, 48), Image.Resampling.BICUBIC)


@pytest.fixture
def data():
    for number in range(40):
        (folder := Path("data", "train" if number < 32 else "test", "ab"[number % 2])).mkdir(
            parents=True, exist_ok=True
        )
        scene(number).save(folder / f"{number}.png")
    shutil.copy("data/train/a/0.png", "data/train/b/copy.png")
    scene(2).resize((96, 96)).save("data/test/a/larger.jpg", quality=90)
    Path("data/train/a/broken.png").write_text("no picture")
    return Path("data")


def test_inspect_finds_what_is_wrong(data):
    found = cli("inspect", data, "--json", "-o", "sheet.png").json
    assert (found["modality"], found["splits"]) == ("image", {"train": 33, "test": 9})
    assert found["classes"] == {"a": {"train": 16, "test": 5}, "b": {"train": 17, "test": 4}}
    assert found["sizes"]["width"] == {"min": 48, "median": 48, "max": 96}
    assert found["unreadable"] == {"train/a/broken.png": "not an image"}
    assert found["exact_duplicates"] == found["duplicates_across_classes"] == [["train/a/0.png", "train/b/copy.png"]]
    assert found["near_duplicates"] == found["duplicates_across_splits"] == [["test/a/larger.jpg", "train/a/2.png"]]
    assert Image.open("sheet.png").width > 12 * 48
    assert "Duplicates across splits: 1 set\n  test/a/larger.jpg, train/a/2.png" in cli("inspect", data).out


def test_inspect_does_not_speak_for_a_recipe(data):
    outcome = cli("inspect", data)
    assert "net" not in outcome.err.split()
    assert "Channels: 3.\n" in outcome.out


def test_training_does_not_test_a_copy(data):
    said = cli("train", "recipe=classifier", f"data.path={data}", "trainer.max_steps=1")
    assert "Not scored, as copies of what was trained on: 1 item" in said.out
    assert "With 8 test items, neither the scores nor their interval can be trusted" in said.out


def test_drawn_splits_keep_copies_together():
    for number in range(30):
        (folder := Path("data", "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
        scene(number).save(folder / f"{number}.png")
        scene(number).save(folder / f"{number}.jpg", quality=90)
    cli("train", "recipe=classifier", "data.path=data", "trainer.max_steps=1", "run.dir=run")
    assert len({(Path(row["input"]).stem, row["split"]) for row in table("run/splits.csv")}) == 30
