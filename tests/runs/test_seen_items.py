"""No way round lets a model be tested on what it was trained on."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support import cli, results, table


def pattern(seed):
    cells = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return Image.fromarray(cells).resize((64, 64), Image.Resampling.BICUBIC)


def write(folder, numbers, name="{}.png"):
    for number in numbers:
        Path(folder, "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        pattern(number).save(Path(folder, "ab"[number % 2], name.format(number)), quality=95)


def train(data, run, *overrides):
    quick = ["net=mlp", "trainer.max_steps=1", "callbacks=minimal"]
    return cli("train", "recipe=classifier", f"data.path={data}", f"run.dir={run}", *quick, *overrides).err


def splits(run):
    return {int(Path(row["input"]).stem.strip("x")): row["split"] for row in table(f"{run}/splits.csv")}


@pytest.fixture
def first():
    write("data", range(40))
    train("data", "first")
    return splits("first")


def test_a_model_folder_without_its_run_makes_no_clean_test(first):
    train("data", "second", "init.path=first/model", "data.split_seed=5")
    assert splits("second") == first
    shutil.move("first/model", "model")
    train("data", "third", "init.path=model")
    assert results("third")["clean_test"] is cli("eval", "model", "data").json["clean_test"] is False
    assert "not a clean test" in Path("third/model/README.md").read_text()


def test_bare_weights_make_no_clean_test_in_the_whole_chain(first):
    shutil.copy("first/model/weights.safetensors", "weights.safetensors")
    train("data", "second", "init.path=weights.safetensors")
    train("data", "third", "init.path=second")
    assert [results(run).get("clean_test") for run in ("first", "second", "third")] == [None, False, False]


def test_a_chain_of_runs_keeps_the_splits_of_all(first):
    write("other", range(40, 80))
    train("other", "second", "init.path=first")
    train("data", "third", "init.path=second", "data.split_seed=5")
    assert splits("third") == first


def test_images_that_were_encoded_again_and_renamed_are_known(first):
    write("again", range(40), "x{}.jpg")
    assert cli("eval", "first", "again").json["copies"] == 40 - list(first.values()).count("test")
    train("again", "second", "data.splits=first", "data.split_seed=5")
    assert splits("second") == first
    write("new", range(100, 140))
    assert "copies" not in cli("eval", "first", "new").json


def test_many_near_copies_stay_in_one_split():
    for number in range(12):
        Path("data", "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        for copy in range(25):
            pixels = np.asarray(pattern(number)) ^ np.random.default_rng(copy).integers(0, 2, (64, 64, 3), np.uint8)
            Image.fromarray(pixels).save(Path("data", "ab"[number % 2], f"{100 * number + copy}.png"))
    train("data", "run")
    assert len({(name // 100, split) for name, split in splits("run").items()}) == 12
