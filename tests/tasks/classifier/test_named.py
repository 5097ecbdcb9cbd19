import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import ladle
from ladle.nets.encoders.hub.captions import CAPTIONS
from ladle.tasks.classifier.named import worth_labelling
from tests.support import cli, refusal, results, table, write_classes, write_table

NAMES = {"red": "great", "green": "awful", "blue": "food"}  # The tiny models know these words.


@pytest.fixture
def command(hub_model):
    Path("photos").mkdir()
    for file in write_classes(Path("sorted"), dict.fromkeys(NAMES, 14), size=(24, 24)).glob("*/*.png"):
        shutil.copy(file, f"photos/{file.parent.name}_{file.name}")

    def words(data="photos", name="siglip"):
        return (
            "train",
            "recipe=classifier",
            f"data.path={data}",
            "data.classes=[great,awful,food]",
            f"net.name={hub_model(name)}",
        )

    return words


@pytest.mark.parametrize("name", ["siglip", "clip"])
def test_with_no_labels_the_answers_are_the_models_own_and_no_score_is_claimed(name, command, hub_model):
    assert "no score is claimed" in cli(*command(name=name), "run.dir=run").out
    assert results("run")["test"] == results("run")["val"] == {}
    photos, net = sorted(Path("photos").iterdir()), transformers.AutoModel.from_pretrained(hub_model(name))
    captions = [caption.format(word) for word in NAMES.values() for caption in CAPTIONS]
    ids = transformers.AutoTokenizer.from_pretrained(hub_model(name))(
        captions, padding="max_length", return_tensors="pt"
    )
    pixels = transformers.AutoImageProcessor.from_pretrained(hub_model(name))(
        [*map(Image.open, photos)], return_tensors="pt"
    )
    theirs = net(input_ids=ids["input_ids"], **pixels)
    expected = theirs.image_embeds @ torch.nn.functional.normalize(theirs.text_embeds.unflatten(0, (3, -1)).mean(1)).T
    found = ladle.load("run").predict(photos, probs=True, unfamiliar=True, maps=True)
    np.testing.assert_array_equal(found.probs.argsort(), expected.argsort())
    assert {row["file"] for row in table("run/to_label.csv")} == {str(photo.absolute()) for photo in photos}
    cli("report", "run")
    for colour, word in NAMES.items():
        Path("sorted", colour).rename(Path("sorted", word))
    assert cli("eval", "run", "sorted").json["per_class"]["food"]["count"] == 14


@pytest.mark.parametrize(("count", "is_scored"), [(9, False), (30, True)])
def test_labels_filled_into_its_table_improve_it(count, is_scored, command):
    cli(*command(), "run.dir=first")
    rows = sorted(table("first/to_label.csv"), key=lambda row: row["file"][-7:])
    truth = [NAMES[Path(row["file"]).name.partition("_")[0]] for row in rows]
    files, guesses = ([row[key] for row in rows] for key in ("file", "guess"))
    write_table("filled.csv", file=files, label=truth[:count] + [""] * (42 - count), guess=guesses)
    cli(*command("filled.csv"), "run.dir=second")
    before, after = (
        (ladle.load(run).predict(files[count:]).label == truth[count:]).mean() for run in ("first", "second")
    )
    assert after == 1 > before
    assert bool(results("second")["test"]) == is_scored
    assert [row["label"] for row in table("second/to_label.csv")] == [""] * (42 - count) + truth[:count]


def test_close_calls_come_first_and_each_answer_has_its_turn():
    logits = torch.tensor([[9.0, 0], [1, 0], [2, 0], [0, 5], [0, 7]])
    assert worth_labelling(logits).tolist() == [1, 3, 2, 4, 0]


def test_what_cannot_go_by_names_is_refused(command, texts):
    assert "both images and text" in refusal(*command(name="vit"))
    assert "is for photos" in refusal(*command(texts))
    assert "two or more different names" in refusal(*command(), "data.classes=[rose,rose]")
    assert "gradient descent" in refusal(*command(), "optim=adamw")
