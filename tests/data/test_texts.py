from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

import ladle
from ladle.augment.typos import look_alikes, mistype, sound_alikes
from tests.support import cli, refusal, results, reviews


@pytest.fixture(scope="module", params=["text_conv", "text_rnn"])
def model(request, texts, tmp_path_factory):
    overrides = [f"net={request.param}", "net.width=16", "optim.lr=0.03", "trainer.max_steps=40"]
    return ladle.train("classifier", texts, [*overrides, f"run.dir={tmp_path_factory.mktemp('run')}"]).model


def test_it_learns_beside_tfidf(model):
    found = results(model.run_dir)
    assert (found["test"]["accuracy"], found["baseline"]["name"], found["baseline"]["accuracy"]) == (1, "tfidf", 1)
    assert model.predict(["今天 好吃", "the food was AWFUL"]).label.tolist() == ["good", "bad"]
    assert [row["label"] for row in cli("predict", model.run_dir, "great food", "外卖 太慢").rows] == ["good", "bad"]


def test_odd_texts_give_a_number_or_a_named_error(model):
    found = model.predict(["🦜 ζ", "great " * 100_000, "\udcff\0x", "", " \n", "x" * 10_000_001])
    assert np.isfinite(found.confidence[:3]).all()
    assert [error[:11] for error in found.error] == ["", "", "", "it is empty", "it is empty", "it has 10,0"]


def test_a_missing_file_is_not_taken_for_a_text(model):
    assert "no file or folder" in refusal("predict", model.run_dir, "reviews.csv")


def test_folders_of_text_files_and_a_vocabulary_from_training_alone():
    for number, (text, label) in enumerate(zip(*reviews(40), strict=True)):
        (folder := Path("data", "train" if number < 30 else "test", label)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_text(text + " ЖЖ" * (number >= 30), encoding=["utf-8", "utf-16"][number % 2])
    said = cli(
        "train", "recipe=classifier", "data.path=data", "data.length=200", "trainer.max_steps=1", "run.dir=r"
    ).err
    assert "Going on with supervised/text_conv" in said
    vocabulary = ladle.load("r").codec.vocabulary
    assert ("好" in vocabulary, "ж" in vocabulary) == (True, False)
    assert cli("inspect", "data", "--json").json["modality"] == "text"


def test_cutting_is_counted_and_limited(texts):
    command = "train", "recipe=classifier/text", f"data.path={texts}", "trainer.max_steps=1"
    assert "200 of 200 items are cut to length" in cli(*command, "data.length=8").err
    assert "up to 16,384 characters" in refusal(*command, "data.length=100000")
    assert "only a classifier takes" in refusal("train", "recipe=gan/fashion_mnist", "data=files", f"data.path={texts}")


def typed(text, kind, rate=1.0):
    torch.manual_seed(0)
    batch = mistype(torch.tensor([[*map(ord, text), 0]] * 2000), rate, [kind])
    return Counter("".join(map(chr, row)).rstrip("\0") for row in batch.tolist())


def test_sound_alikes_cover_each_reading_and_favour_the_common():
    assert {"常", "张"} <= sound_alikes()["长"].keys()  # It is read cháng and zhǎng.
    assert typed("再", "sound").most_common(1)[0][0] == "在"


def test_look_alikes():
    assert {"情", "清"} <= look_alikes()["请"].keys()
    assert typed("请", "shape").keys() <= look_alikes()["请"].keys()


def test_latin_slips():
    assert typed("g1", "keyboard").keys() == {f"{key}1" for key in "tyfhvb"}
    assert typed("abc", "swap", 0.5).keys() == {"abc", "bac", "acb"}
    assert typed("abc", "drop", 0.5).keys() == {"abc", "ac", "ab", "a"}
    assert typed("a", "keyboard", 0.2)["a"] / 2000 == pytest.approx(0.8, abs=0.03)
