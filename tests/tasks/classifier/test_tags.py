from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from sklearn import metrics

import ladle
from ladle.data import Tags
from ladle.tasks.classifier.scores import tag_scores
from tests.support import cli, exported, refusal, table, tone, write_table

NAMES = np.array(["blue sky", "rare", "sea"])
QUICK = ["net=mlp", "trainer.max_steps=100", "trainer.val_every=50steps", "net.width=16", "optim.lr=0.02"]


def tagged(count):
    random = np.random.default_rng(0)
    has = random.random((count, 3)) < [0.5, 0.08, 0.3]
    return (3 * has + random.normal(size=has.shape)).round(3), has


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    inputs, has = tagged(1500)
    columns = dict(zip("abc", inputs.T, strict=True))
    return write_table(
        tmp_path_factory.mktemp("tags") / "data.csv", **columns, tags=["|".join(NAMES[row]) for row in has]
    )


@pytest.fixture(scope="module")
def run(data):
    return ladle.train("classifier", data, [*QUICK, f"run.dir={data.parent}/run"])


def in_split(run, split):
    return np.array([row["split"] == split for row in table(run.dir / "splits.csv")])


def test_scores_agree_with_scikit_learn_also_on_ties():
    inputs, has = tagged(300)
    probs = torch.tensor(inputs - 1.5).sigmoid().round(decimals=1).float()
    scores = tag_scores(Tags(tuple(NAMES), thresholds=(0.45, 0.75, 0.55)), probs.numpy(), torch.tensor(has).float())
    given = probs.numpy() > [0.45, 0.75, 0.55]
    assert scores["map"] == pytest.approx(metrics.average_precision_score(has, probs))
    for mean in ("macro", "micro"):
        assert scores[f"{mean}_f1"] == pytest.approx(metrics.f1_score(has, given, average=mean))
    found = [[own[key] for own in scores["per_tag"].values()] for key in ("precision", "recall", "f1", "count")]
    np.testing.assert_allclose(found, metrics.precision_recall_fscore_support(has, given))


def test_predict_gives_the_tags_that_were_scored(run, data):
    rows, tested, test = cli("predict", run.dir, data, "--probs").rows, in_split(run, "test"), run.results["test"]
    assert list(rows[0]) == ["input", "label", "confidence", *NAMES, "error"]
    assert {"", "sea", "blue sky,sea"} <= {row["label"] for row in rows}
    given = np.array([np.isin(NAMES, row["label"].split(",")) for row in rows])
    assert test["macro_f1"] == pytest.approx(metrics.f1_score(tagged(1500)[1][tested], given[tested], average="macro"))
    assert min(test["map"], run.results["baseline"]["map"]) > 0.85
    assert list(test["per_tag"]) == NAMES.tolist()
    assert cli("eval", run.dir, data).json == test


def test_thresholds_are_the_best_on_validation_data(run, data):
    val = in_split(run, "val")
    probs, has = run.model.predict(data, probs=True).probs[val], tagged(1500)[1][val]
    for own, true, threshold in zip(probs.T, has.T, run.model.threshold, strict=True):
        best = max(metrics.f1_score(true, own >= other) for other in own[true])
        assert metrics.f1_score(true, own >= threshold) == best


def test_tags_with_few_validation_items_share_a_threshold():
    probs, has = torch.tensor([[0.9, 0.2], [0.4, 0.1], [0.3, 0.8]]), torch.tensor([[1.0, 0], [1, 0], [0, 1]])
    assert Tags(("a", "b")).calibrated(probs.logit(), has).thresholds == pytest.approx((0.35, 0.35))


def test_a_rare_tag_is_in_every_split(run):
    rare = tagged(1500)[1][:, 1]
    assert [rare[in_split(run, split)].sum() / rare.sum() for split in ("val", "test")] == pytest.approx(
        [0.1, 0.15], abs=0.01
    )


def test_columns_and_arrays_train_as_lists_do(run):
    inputs, has = tagged(1500)
    write_table(
        "data.csv", **dict(zip("abc", inputs.T, strict=True)), **dict(zip(NAMES, has.T.astype(int), strict=True))
    )
    for source, more in (("data.csv", ["data.label=blue sky,rare,sea"]), ((inputs, has), [])):
        other = ladle.train("classifier", source, [*QUICK, *more])
        assert other.results["test"]["map"] == run.results["test"]["map"]
        assert other.model.eval(source) == other.results["test"]


def test_onnx_comes_with_the_thresholds(run):
    (session, about), inputs = exported(run.dir), tagged(20)[0].astype(np.float32)
    given = session(input=inputs)["probs"] >= about["threshold"]
    assert [",".join(np.array(about["classes"])[row]) for row in given] == run.model.predict(inputs).label.tolist()


def test_images_with_mixup():
    has = tagged(200)[1][:, [0, 2, 2]]
    images = (100 * has[:, None, None] + np.random.default_rng(0).integers(0, 100, (200, 8, 8, 3))).astype(np.uint8)
    run = ladle.train("classifier", (images, has), ["trainer.max_steps=30", "net.width=4", "augment.mixup=0.2"])
    assert run.results["test"]["map"] > 0.95


def test_sounds():
    has = np.array([[1, 0], [0, 1], [1, 1]] * 15)
    for number, row in enumerate(has):
        soundfile.write(f"{number}.wav", row @ [tone(300 + number, seed=number), tone(1500 + number)] / 2, 8000)
    write_table("data.csv", file=[f"{n}.wav" for n in range(45)], low=has[:, 0], high=has[:, 1])
    run = ladle.train("classifier", "data.csv", ["data.label=low,high", "trainer.max_steps=30", "net.width=4"])
    assert run.model.predict(["0.wav", "1.wav", "2.wav"]).label.tolist() == ["low", "high", "low,high"]


def test_texts_with_lists_from_python():
    random, words = np.random.default_rng(0), np.array(["cold", "late", "好吃"])
    tags = [words[row].tolist() for row in random.random((200, 3)) < 0.4]
    texts = [" ".join([f"order {number}", *own]) for number, own in enumerate(tags)]
    run = ladle.train(
        "classifier", (texts, tags), ["trainer.max_steps=60", "net=text_conv", "net.width=16", "optim.lr=0.03"]
    )
    assert run.model.predict(["order 7 cold late", "order 8"]).label.tolist() == ["cold,late", ""]


def test_what_is_for_classes_is_refused(run, data, colour_run):
    command = "train", "recipe=classifier", f"data.path={data}"
    assert "data.balance is for one class" in refusal(*command, "data.balance=weights")
    assert "not tags or numbers" in refusal(*command, f"teacher.path={colour_run}")
    assert "Choose from: map" in refusal(*command, "task.monitor=accuracy")
    assert "not one class to an item" in refusal("train", "recipe=gan", f"data.path={data}")
    Path("other.csv").write_text("a,b,c,tags\n1,2,3,sea|lake\n")
    assert "does not know the classes lake" in refusal("eval", run.dir, "other.csv")


def test_inspect_counts_each_tag(data):
    counts = cli("inspect", data, "--json").json["classes"]
    assert counts == {
        name: {"unassigned": count} for name, count in zip(NAMES, tagged(1500)[1].sum(axis=0), strict=True)
    }
