import signal
from pathlib import Path

import numpy as np
import pytest
import yaml

import ladle
from tests.runs.test_selection import candidates, images
from tests.support import assert_same_run, blobs, cli, refusal, results, table, write_table


@pytest.mark.parametrize("budget", ["600", "soon", "0minutes"])
def test_a_budget_is_a_time(budget):
    assert "such as 90seconds" in refusal("train", "recipe=classifier/digits", f"run.budget={budget}")


def test_a_budget_that_would_do_nothing_is_refused():
    assert "trainer.max_time" in refusal("train", "recipe=lightning", "run.budget=1hour")


def test_more_time_brings_more_candidates():
    assert {*candidates(images(10, 100), "run.budget=1hour")} - {*candidates(images(10, 100))} == {
        "dinov2_224",
        "dinov2_base",
    }
    assert "deep_trees" in {*candidates(blobs([9, 9]), "run.budget=2minutes")} - {*candidates(blobs([9, 9]))}


@pytest.mark.slow
def test_the_steps_that_fit_are_recorded_and_a_resume_keeps_them(signal_after):
    words = "train", "recipe=classifier/digits", "trainer.max_epochs=100000", "callbacks=minimal"
    cli(*words, "run.budget=10seconds", "run.dir=paced")
    steps = yaml.safe_load(Path("paced/config.yaml").read_text())["trainer"]["max_steps"]
    assert results("paced")["steps"] == steps < 100_000
    cli(*words, f"trainer.max_steps={steps}", "run.dir=plain")
    assert_same_run("paced", "plain")
    assert "has already finished" in cli(*words, "run.budget=10seconds", "run.dir=paced", "run.resume=auto").err
    assert "for a new run" in refusal("resume", "paced", "run.budget=1hour")


def test_a_head_with_no_time_gets_fewer_items_and_a_resume_keeps_them(monkeypatch):
    np.savez("blobs.npz", *blobs([500, 500]))
    words = "train", "recipe=classifier", "data.path=blobs.npz", "net=trees", "run.budget=1second", "run.dir=run"
    with monkeypatch.context() as patch:
        patch.setattr("ladle.runs.pacing.LEAST_SAVING", 0)
        patch.setattr("ladle.learners.trees.TreesLearner.fit", lambda *_: signal.raise_signal(signal.SIGTERM))
        assert "time to learn from 150 of the 850 items" in cli(*words, code=143).err
    cli("resume", "run")
    assert results("run")["head"]["items"] == 150
    assert sum(row["split"] == "test" for row in table("run/splits.csv")) == 150


def test_time_that_is_left_goes_to_fine_tuning_and_only_the_better_is_tested(texts, hub_model):
    recipe = yaml.safe_load(cli("recipes", "classifier").out)
    tiny = {"net": {"name": str(hub_model("bert"))}, "candidate": {"fine_tuned": {"trainer": {"min_steps": 20}}}}
    Path("mine.yaml").write_text(
        yaml.safe_dump(recipe | {"candidates": {"supervised/minilm": tiny, "supervised/text_rnn": {}}})
    )
    run = ladle.train("mine.yaml", texts, ["run.budget=9minutes", "data.test_fraction=0.2"])
    assert set(run.results["finalists"]) == {"frozen", "fine_tuned"}
    assert not list(run.dir.glob("members/*/results.json"))
    assert cli("eval", run.dir, texts).json == run.results["test"]


def test_a_cut_keeps_every_class_and_of_a_history_the_latest_rows(monkeypatch):
    monkeypatch.setattr("ladle.runs.pacing.LEAST_SAVING", 0)
    quick = ["net=trees", "net.rounds=5", "run.budget=1second"]
    run = ladle.train("classifier", blobs([3000, 20, 20]), quick)
    assert (
        len({(row["label"], row["split"]) for row in table(run.dir / "splits.csv") if row["split"] != "skipped"}) == 9
    )

    days = np.datetime64("2020-01-01") + np.arange(1000)
    write_table("sales.csv", date=days, heat=np.arange(1000) % 17, sold=np.arange(1000) % 17 * 2.5)
    run = ladle.train("regressor", "sales.csv", [*quick, "data.label=sold"])
    splits = [row["split"] for row in table(run.dir / "final/splits.csv")]
    assert splits == ["skipped"] * 600 + ["train"] * 400
