import html
import re
import shlex
import statistics
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

import ladle
from ladle.evaluation import intervals
from tests.runs.commands import TASKS, training
from tests.server.serving import assert_fits
from tests.support import assert_same_run, blobs, cli, refusal, results, table, write_classes

NAMES = ["<b>bold<", "$x_1$", "[red]", "猫と犬", "_hidden"]
FIGURES = {
    "classifier": {"per_class", "calibration", "confusion", "mistakes"},
    "tags": {"per_tag", "precision_recall", "mistakes"},
    "regressor": {"predicted", "predicted_2", "per_target", "worst"},
    "metric": {"roc", "similarities", "false_accepts", "false_rejects"},
    "autoencoder": {"codes", "reconstructions", "worst", "interpolations", "samples"},
    "gan": {"samples", "progress", "interpolations", "nearest"},
    "translation": {"translations"},
}


def page(run):
    return Path(run, "report.html").read_text(encoding="utf-8")


def sections(run):
    return set(re.findall(r'<section class="panel[^"]*" id="([^"]+)"', page(run)))


def assert_opens(tab, run, text):
    tab.goto(Path(run, "report.html").absolute().as_uri())
    assert text in tab.inner_text("body")
    assert_fits(tab)


def test_intervals():
    for hits, count in ((9, 9), (50, 100), (934, 1000)):
        expected = binomtest(hits, count).proportion_ci(method="wilson")
        assert intervals.wilson(hits / count, count) == pytest.approx(expected, abs=1e-4)
    values = np.random.default_rng(0).normal(5, 1, 400)
    low, high = intervals.by_bootstrap(lambda chosen: values[chosen].mean(), np.arange(400))
    assert ((low + high) / 2, high - low) == (pytest.approx(values.mean()), pytest.approx(2 * 1.96 / 20, rel=0.15))
    low, high = intervals.by_bootstrap(lambda chosen: values.repeat(9)[chosen].mean(), np.arange(400).repeat(9))
    assert high - low == pytest.approx(2 * 1.96 / 20, rel=0.15)


@pytest.mark.parametrize("task", TASKS)
def test_a_report_for_a_stopped_run_and_for_a_finished_one(task, people, signal_after, with_charts, tab):
    signal_after(7)
    cli(*training(task, people, "run"), "callbacks.tiles.every=3steps", code=143)
    assert cli("report", "run").out == "run/report.html\n"
    assert "has not finished" in page("run")
    assert "95% interval" not in page("run")
    assert FIGURES[task] <= sections("run")
    assert_opens(tab, "run", "has not finished")

    cli("resume", "run")
    written, scores = page("run"), results("run")
    assert {*FIGURES[task], "loss", "lr", "counts", "inputs"} <= sections("run")
    assert scores["interval"]["low"] <= scores["test"][scores["interval"]["score"]] <= scores["interval"]["high"]
    assert_opens(tab, "run", "95% interval")
    cli("report", "run")
    assert page("run") == written


@pytest.mark.parametrize(("task", "score"), [("anomaly", "false_alarm"), ("segmenter", "iou")])
def test_the_other_tasks_reports_open_stopped_and_finished(task, score, people, masks, signal_after, with_charts, tab):
    segmenter = "train", "recipe=segmenter", f"data.path={masks}", "net=unet", "trainer.max_steps=4", "run.dir=run"
    signal_after(2)
    cli(*(segmenter if task == "segmenter" else training(task, people, "run")), code=143)
    cli("report", "run")
    assert_opens(tab, "run", "has not finished")
    cli("resume", "run")
    assert_opens(tab, "run", score)


def test_the_reports_command_reproduces_the_run(people):
    cli(*training("classifier", people, "run"), "callbacks.histograms.keys=[output]", "callbacks.scalars.every=2 steps")
    command = shlex.split(html.unescape(re.search(r"<pre>(ladle train .*?)</pre>", page("run"))[1]))
    cli(*command[1:], "run.dir=again")
    assert_same_run("run", "again")


def test_a_report_is_not_replaced_by_a_poorer_one():
    np.savez("data.npz", *blobs([20, 20]))
    run = ladle.train("classifier", "data.npz", ["trainer.max_steps=1"])
    Path("data.npz").unlink()
    assert "The report that the run wrote is kept" in refusal("report", run.dir)


@pytest.mark.parametrize(("spread", "steps", "warned"), [(0.3, 30, False), (1000, 200, True)])
def test_a_warning_of_overfitting(spread, steps, warned):
    run = ladle.train(
        "classifier", blobs([200, 200], spread, length=50), [f"trainer.max_steps={steps}", "trainer.val_every=999steps"]
    )
    assert ("has overfitted" in page(run.dir)) == warned


def test_a_warning_when_the_baseline_is_not_beaten():
    run = ladle.train("autoencoder", "digits", ["trainer.max_steps=1"])
    assert '<p class="warning">The model does not beat the baseline on mse.' in page(run.dir)


def test_in_a_browser_names_stay_text_and_nothing_overflows_or_is_fetched(with_charts, tab):
    write_classes(Path("data"), dict.fromkeys(NAMES, 12))
    runs = {
        task: ladle.train(task, "data", ["trainer.max_steps=3"]).dir for task in ("classifier", "autoencoder", "gan")
    }
    many = ladle.train(
        "classifier", (np.random.default_rng(0).normal(size=(600, 4)), np.arange(600) % 100), ["trainer.max_steps=3"]
    )
    for run in [*runs.values(), many.dir]:
        assert_opens(tab, run, "95% interval")
    assert tab.locator("#confusion tbody tr").count() == 100
    for task, figure in (("classifier", "confusion"), ("autoencoder", "codes"), ("gan", "samples")):
        tab.goto((runs[task] / "report.html").as_uri())
        assert all(name in tab.inner_text(f"#{figure}") for name in NAMES)


def test_names_stay_text_in_the_terminal():
    write_classes(Path("data"), {"[red]猫\x1b[2J": 30, "b": 4})
    assert "always '[red]猫\\x1b[2J'" in cli("train", "recipe=classifier", "data.path=data", "trainer.max_steps=1").out


def test_compare():
    np.savez("data.npz", *blobs([40, 40], spread=3))
    command = "train", "recipe=classifier", "data.path=data.npz", "trainer.max_steps=4", "task.monitor=loss"
    cli(*command, "-m", "optim.lr=1e-5,1e-3", "seed=0,1", "run.dir=sweep")
    outcome = cli("compare", "sweep")
    runs, seeds = ([re.split(r"  +", line) for line in part.splitlines()] for part in outcome.out.split("\n\n"))
    assert runs[0] == ["run", "val/loss", "test/accuracy", "baseline", "seed", "optim.lr"]
    losses = [results(row[0])["val"]["loss"] for row in runs[1:]]
    assert losses == sorted(losses)
    assert seeds[1][:2] == ["2", f"{statistics.mean(losses[:2]):.4g} ± {statistics.stdev(losses[:2]):.2g}"]
    assert "differ" not in outcome.err
    assert Path("compare.html").read_text(encoding="utf-8").count("</i>sweep/") == 2 * 4

    cli(*command, "data.split_seed=1", "run.dir=other")
    assert table("other/splits.csv") != table("sweep/0/splits.csv")
    assert "test sets differ" in cli("compare", "sweep/0", "other").err
    assert "not a run folder" in refusal("compare", "nowhere")
