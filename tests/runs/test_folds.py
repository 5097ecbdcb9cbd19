import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import ladle
from ladle.config.overrides import parse, values_of
from ladle.data.splits.folds import draw_folds
from ladle.nets.encoders.hub.images import ImageEncoder
from ladle.nets.encoders.hub.texts import TextEncoder
from tests.support import assert_same_run, blobs, cli, refusal, results, table, write_classes, write_table

QUICK = "trainer.max_steps=6", "callbacks=minimal"


@given(st.lists(st.integers(0, 3), min_size=8, max_size=60), st.integers(2, 6), st.integers(0, 9))
def test_folds_are_even_overall_and_in_each_class(labels, count, seed):
    labels = np.array(labels)
    folds = draw_folds(labels, np.arange(len(labels)), count, seed)
    assert all(np.ptp(np.bincount(folds[labels == label], minlength=count)) <= 1 for label in set(labels))
    assert np.ptp(np.bincount(folds, minlength=count)) <= 2
    groups = np.random.default_rng(seed).integers(8, size=len(labels))
    assert len(set(zip(groups, draw_folds(labels, groups, count, seed), strict=True))) == len(set(groups))


@pytest.fixture
def numbers():
    x, y = blobs([20, 20, 20], spread=2)
    columns = {f"x{place}": column for place, column in enumerate(x.T)} | {"label": np.array(list("abc"))[y]}
    write_table("plain.csv", **columns)
    return lambda **more: f"data.path={write_table('more.csv', **columns, **more)}"


def test_every_item_is_scored_once_and_the_model_trains_on_all(numbers, with_charts):
    command = "train", "recipe=classifier", "data.path=plain.csv", *QUICK
    assert "data.folds=5 scores every item" in cli(*command, "run.dir=split").out
    printed = cli(*command, "run.dir=run", "data.folds=3").out
    found, rows = results("run"), table("run/out_of_fold.csv")

    assert found["cross_validation"].keys() == results("split")["test"].keys()
    assert "test" not in found
    assert found["counts"] == {"train": 60, "val": 0, "test": 0}
    assert {row["split"] for row in table("run/splits.csv")} == {"train"}
    accuracy = np.mean([row["label"] == row["true"] for row in rows])
    assert found["interval"]["low"] < accuracy == found["cross_validation"]["accuracy"] < found["interval"]["high"]
    assert Counter(row["fold"] for row in rows) == dict.fromkeys("012", 20)
    for fold in "012":
        tested = {row["input"] for row in table(f"run/folds/{fold}/splits.csv") if row["split"] == "test"}
        assert tested == {row["input"] for row in rows if row["fold"] == fold}
    assert "Out of fold, 60 items" in printed

    page = Path("run/report.html").read_text()
    cli("report", "run")
    assert Path("run/report.html").read_text() == page
    assert "Confusion matrix" in page
    assert "Warning: Leaving out" not in cli("compare", ".").err
    assert "trained on all of these items" in refusal("eval", "run", "plain.csv")


def test_labels_that_are_noise_score_as_chance():
    random = np.random.default_rng(0)
    data = random.normal(size=(300, 100)).astype(np.float32), np.arange(300) % 2
    found = ladle.train("classifier", data, ["data.folds=3", "trainer.max_steps=80", "callbacks=minimal"]).results
    assert found["train"]["accuracy"] > 0.95
    assert found["cross_validation"]["accuracy"] == pytest.approx(0.5, abs=0.08)


def test_a_given_test_split_stays_out_of_the_folds(numbers):
    data = numbers(split=["train", "train", "train", "val", "test"] * 12)
    printed = cli("train", "recipe=classifier", data, "data.folds=2", "run.dir=run", *QUICK).out
    assert results("run")["counts"] == {"train": 48, "val": 0, "test": 12}
    assert len(table("run/out_of_fold.csv")) == 48
    assert Counter(row["split"] for row in table("run/folds/1/splits.csv")) == {"train": 24, "test": 24, "skipped": 12}
    assert cli("eval", "run", "more.csv").json == results("run")["test"]
    assert "Test, 12 items" in printed
    assert "Cross-validation of 48 items" in printed


def test_groups_stay_together_and_a_column_can_give_the_folds(numbers):
    given = [str(number % 12 + 1) for number in range(60)]
    cli("train", "recipe=classifier", numbers(group=given), "data.folds=3", "run.dir=groups", *QUICK)
    assert len(set(zip(given, (row["fold"] for row in table("groups/out_of_fold.csv")), strict=True))) == 12

    cli("train", "recipe=classifier", numbers(fold=[10, 2, 1] * 20), "data.folds=fold", "run.dir=given", *QUICK)
    assert [row["fold"] for row in table("given/out_of_fold.csv")] == ["2", "1", "0"] * 20
    assert ladle.load("given").spec.shape == (6,)


@pytest.mark.parametrize(("recipe", "label"), [("regressor", "height,wealth"), ("classifier", "tags")])
def test_intervals_and_thresholds_come_from_the_other_folds(recipe, label, people):
    run = ladle.train(recipe, f"{people}.csv", [f"data.label={label}", "data.folds=3", *QUICK])
    rows, scores = table(run.dir / "out_of_fold.csv"), run.results["cross_validation"]
    if recipe == "classifier":
        assert len(set(run.model.threshold)) == 2
        pairs = [[set(filter(None, row[key].split(","))) for key in ("true", "label")] for row in rows]
        hits, given = sum(len(a & b) for a, b in pairs), sum(len(a) + len(b) for a, b in pairs)
        assert scores["micro_f1"] == pytest.approx(2 * hits / given)
    else:
        widths = {(row["fold"], round(float(row["height_high"]) - float(row["height_low"]), 4)) for row in rows}
        assert len(widths) == len({width for _, width in widths}) == 3
        assert 0.8 < scores["coverage"] < 1
        assert (run.model.predict(f"{people}.csv").height_high > 0).all()


def test_frozen_features_are_computed_once_for_all_folds(hub_model, monkeypatch):
    seen, forward = [], ImageEncoder.forward
    monkeypatch.setattr(ImageEncoder, "forward", lambda net, x: seen.append(len(x) * bool(x.any())) or forward(net, x))
    photos = write_classes(Path("photos"), {"red": 9, "blue": 9})
    ladle.train("classifier", photos, ["net=hub", f"net.name={hub_model('vit')}", "data.folds=3", *QUICK])
    assert sum(seen) == 18 + 3, "Three more are noise, by which quick.onnx is made and checked."
    assert sorted(file.stem for file in Path().rglob("*.safetensors")) == ["arrays", "model", "weights"]


def test_texts_of_uneven_length_are_encoded_once_too(hub_model, monkeypatch):
    seen, forward = [], TextEncoder.forward
    monkeypatch.setattr(TextEncoder, "forward", lambda net, x: seen.append(len(x) * bool(x.any())) or forward(net, x))
    texts = [f"{'好吃' if n % 2 else 'awful'} {n}" + " food" * 5 * n for n in range(18)], [0, 1] * 9
    ladle.train("classifier", texts, ["net=hub", f"net.name={hub_model('bert')}", "data.folds=3", *QUICK])
    assert sum(seen) == 18


def test_a_pattern_needs_no_quotes_and_a_count_can_be_swept():
    assert parse([r"data.folds=^(\d{1,2})-"])[0].value == r"^(\d{1,2})-"
    assert [one.value for one in values_of("data.folds=3,5", sweep=True)] == [3, 5]


@pytest.mark.parametrize("file", ["run.json", "folds/0/config.yaml"])
def test_code_that_only_the_folds_would_run_needs_trust(file, numbers, signal_after):
    signal_after(2)
    cli("train", "recipe=classifier", "data.path=plain.csv", "data.folds=2", "run.dir=run", *QUICK, code=143)
    content = yaml.safe_load((path := Path("run", file)).read_text())
    content.get("requested", content)["data"]["preprocess"] = {"_target_": "torch.relu"}
    path.write_text(json.dumps(content))
    assert "--trust-code" in refusal("resume", "run")


def test_folds_learn_from_the_copy_of_a_teacher(numbers, signal_after):
    command = "train", "recipe=classifier", "data.path=plain.csv", *QUICK
    cli(*command, "run.dir=teacher")
    signal_after(2)
    cli(*command, "data.folds=2", "teacher.path=teacher", "run.dir=run", code=143)
    shutil.rmtree("teacher")
    cli("resume", "run")
    assert "trained on all of these items" in refusal(*command, "teacher.path=run")


def test_it_resumes_inside_a_fold_and_inside_the_final_fit(numbers, signal_after):
    command = "train", "recipe=classifier", "data.path=plain.csv", "data.folds=2", "data.batch_size=16", *QUICK
    cli(*command, "run.dir=whole")
    signal_after(3)
    cli(*command, "run.dir=broken", code=143)
    for expected in ("Fold 2 of 2", "The final fit"):
        signal_after(2)
        assert expected in cli("resume", "broken", code=143).err.splitlines()[-3]
    assert "cannot change how a run with folds trains" in refusal("resume", "broken", "optim.lr=0.1")
    assert "Fold" not in cli("resume", "broken").err
    assert_same_run("whole", "broken")
    assert table("whole/out_of_fold.csv") == table("broken/out_of_fold.csv")


def test_what_cannot_work_is_refused(numbers):
    command = "train", "recipe=classifier", "data.path=plain.csv"
    assert "data.folds should be" in refusal(*command, "data.folds=1")
    assert "more than the data's 60" in refusal(*command, "data.folds=61")
    assert "no validation split" in refusal(*command, "data.folds=2", "callbacks.early_stopping.patience=2")
    assert "gives no fold to 30 items" in refusal(*command, numbers(fold=[1, "", 2, ""] * 15), "data.folds=fold")
    assert not Path("runs").exists()


@pytest.mark.slow
def test_two_ranks(numbers):
    cli("train", "recipe=classifier", "data.path=plain.csv", "data.folds=2", "trainer.devices=2", "run.dir=run", *QUICK)
    assert len(table("run/out_of_fold.csv")) == 60


def test_an_interpolation_in_a_saved_file_makes_no_code(numbers, signal_after):
    signal_after(2)
    cli("train", "recipe=classifier", "data.path=plain.csv", "data.folds=2", "run.dir=run", *QUICK, code=143)
    about = json.loads(Path("run/run.json").read_text())
    about["requested"]["callbacks"]["mine"] = "${oc.create:{_target_:os.mkdir,_args_:[made]}}"
    Path("run/run.json").write_text(json.dumps(about))
    cli("resume", "run", code=2)
    assert not Path("made").exists()
