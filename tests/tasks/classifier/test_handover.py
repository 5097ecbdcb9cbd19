"""What makes a classifier safe to give to others."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torchmetrics.functional.classification import multiclass_calibration_error

import ladle
from ladle.data import Classes
from ladle.tasks.classifier.scores import classifier_scores
from tests.support import blobs, cli, exported


def test_the_temperature_that_made_the_labels_is_found():
    torch.manual_seed(0)
    logits = 2 * torch.randn(5000, 4)
    truth, names = torch.multinomial(logits.softmax(dim=1), 1)[:, 0], tuple("abcd")
    assert Classes(names).calibrated(3 * logits, truth).temperature == pytest.approx(3, rel=0.05)
    expected = multiclass_calibration_error((3 * logits).softmax(dim=1), truth, 4).item()
    assert classifier_scores(3 * logits, truth, names)["calibration_error"] == pytest.approx(expected, abs=1e-4)


def test_a_few_right_answers_do_not_mean_certainty():
    logits, truth = torch.eye(2).repeat(4, 1), torch.arange(2).repeat(4)
    assert Classes(("a", "b")).calibrated(logits, truth).probs(logits).max() == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("more", [[], ["data.folds=3"]])
def test_a_timid_net_is_calibrated_also_in_onnx(more):
    (inputs, labels), (fresh, truth) = (blobs([1000] * 3, spread=1.5, seed=seed) for seed in (0, 1))
    run = ladle.train("classifier", (inputs, labels), ["task.label_smoothing=0.5", "trainer.max_steps=150", *more])
    found = run.model.predict(fresh, probs=True)
    assert found.confidence.mean() == pytest.approx((found.label == truth).mean(), abs=0.03)
    assert run.results["cross_validation" if more else "test"]["calibration_error"] < 0.05
    if not more:
        np.testing.assert_allclose(exported(run.dir)[0](input=fresh[:9])["probs"], found.probs[:9], atol=1e-5)


@pytest.mark.parametrize("task", ["classifier", "regressor"])
def test_strange_inputs_are_flagged_and_few_ordinary_ones(task):
    (inputs, labels), (fresh, _) = (blobs([1500] * 2, seed=seed) for seed in (0, 1))
    run = ladle.train(task, (inputs, labels if task == "classifier" else inputs[:, 0]), ["trainer.max_steps=30"])
    model = ladle.load(shutil.move(run.dir / "model", "shipped"))
    assert 0.02 < model.predict(fresh, unfamiliar=True).unfamiliar.mean() < 0.1
    assert model.predict(fresh + np.array([0, 0, 0, 9, -9, 0]), unfamiliar=True).unfamiliar.mean() > 0.95


def test_the_column_comes_behind_its_flag_and_before_error(colour_run, colours):
    Image.new("RGB", (16, 16), "white").save("white.png")
    rows = cli("predict", colour_run, "white.png", "missing.png", "--unfamiliar", "--probs", code=1).rows
    assert list(rows[0])[-3:] == ["red", "unfamiliar", "error"]
    assert [row["unfamiliar"] for row in rows] == ["true", ""]
    assert "unfamiliar" not in cli("predict", colour_run, "white.png").rows[0]
