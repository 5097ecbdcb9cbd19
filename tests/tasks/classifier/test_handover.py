"""What makes a classifier safe to give to others."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torchmetrics.functional.classification import multiclass_calibration_error

import ladle
from ladle.data import Classes
from ladle.tasks.classifier.heat_maps import heat
from ladle.tasks.classifier.scores import scores_of
from ladle.tensors import prepare
from tests.support import COLOURS, blobs, cli, exported, picture, refusal, write_classes


def test_the_temperature_that_made_the_labels_is_found():
    torch.manual_seed(0)
    logits = 2 * torch.randn(5000, 4)
    truth, names = torch.multinomial(logits.softmax(dim=1), 1)[:, 0], tuple("abcd")
    assert Classes(names).calibrated(3 * logits, truth).temperature == pytest.approx(3, rel=0.05)
    expected = multiclass_calibration_error((3 * logits).softmax(dim=1), truth, 4).item()
    assert scores_of(Classes(names), 3 * logits, truth)["calibration_error"] == pytest.approx(expected, abs=1e-3)


def test_a_common_class_does_not_hide_the_miscalibration_of_a_rare_one():
    logits, truth = torch.tensor([[9.0, 0]] * 980 + [[0, 1.4]] * 20), torch.tensor([0] * 999 + [1])
    assert scores_of(Classes(("a", "b")), logits, truth)["calibration_error"] > 0.3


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


def patches(count, seed):
    """Grey noise, in which a patch in one quarter has the colour of the class."""
    random = np.random.default_rng(seed)
    images, labels = np.stack([picture(128, [seed, at], (32, 32)) for at in range(count)]), np.arange(count) % 3
    for image, label, (row, column) in zip(
        images, labels, quarters := random.integers(2, size=(count, 2)), strict=True
    ):
        image[16 * row + 4 :][:8, 16 * column + 4 :][:, :8] = list(COLOURS.values())[label]
    return images, labels, quarters


@pytest.mark.parametrize("net", ["small_conv", "vit", "resnet"])
def test_the_hottest_place_is_the_patch_that_decides(net, hub_model):
    chosen = ["net=small_conv", "augment=none", "trainer.max_steps=60"]
    if net != "small_conv":
        chosen = [
            f"net.name={hub_model(net)}",
            "data.size=32",
            "net.frozen=false",
            "augment=none",
            "trainer.max_steps=150",
        ]
        chosen += ["optim.lr=0.01", "optim.pretrained_lr_scale=0.2"]
    model, (images, labels, quarters) = ladle.train("classifier", patches(300, 0)[:2], chosen).model, patches(30, 1)
    maps = heat(model.net, prepare(model.codec, torch.tensor(images)), torch.tensor(labels), are_rivals=True)
    hottest = (
        np.column_stack(np.unravel_index(maps.flatten(1).argmax(dim=1).numpy(), maps.shape[1:])) * 2 // maps.shape[1]
    )
    assert (hottest == quarters).all(axis=1).mean() > 0.7  # Chance is a quarter, and the maps are coarse.


def test_a_timm_nets_map_is_the_one_that_its_first_features_are_the_mean_of(colours):
    chosen = ["net.name=test_efficientnet", "net.pretrained=false", "data.size=64", "trainer.max_steps=1"]
    net, batch = ladle.train("classifier", colours, chosen).model.net, torch.rand(2, 3, 64, 64)
    means = net.encoder.body.pooled_map(batch).mean(dim=(2, 3))
    torch.testing.assert_close(means, net.embed(batch)[:, : means.shape[1]])


def test_maps_are_written_and_named_in_the_table(colour_run, colours, texts):
    rows = cli("predict", colour_run, colours / "red/000.png", "missing.png", "--maps", "maps", code=1).rows
    assert [row["map"] for row in rows] == [str(Path("maps/000.png")), ""]
    np.testing.assert_array_equal(
        Image.open(rows[0]["map"]), ladle.load(colour_run).predict(rows[0]["input"], maps=True).map[0]
    )
    run = ladle.train("classifier", texts, ["net=text_conv", "trainer.max_steps=1"])
    assert "for images and sounds" in refusal("predict", run.dir, "great", "--maps", "none")


def test_a_hubs_encoder_of_sound_gives_a_map_along_time(sounds, hub_model):
    model = ladle.train("classifier", sounds, [f"net.name={hub_model('whisper')}", "trainer.max_steps=1"]).model
    batch = torch.from_numpy(model.codec.decode_all([sounds / "200/0.wav"])[0])
    torch.testing.assert_close(model.net.encoder.body.frames(batch).mean(dim=(2, 3)), model.net.embed(batch))
    assert model.predict(sounds / "200/0.wav", maps=True).map.shape[-1] == 3


def test_an_audit_puts_swapped_labels_of_all_splits_first(hub_model):
    write_classes(Path("data/train"), dict.fromkeys(COLOURS, 30))
    write_classes(Path("data/test"), dict.fromkeys(COLOURS, 6), seed=1)
    swapped = {"train/blue/<b>.png": "red", "train/red/odd.png": "green", "test/green/odd.png": "blue"}
    for number, (name, colour) in enumerate(swapped.items()):
        picture(COLOURS[colour], number).save(f"data/{name}")
    run = ladle.train("classifier", "data", [f"net.name={hub_model('resnet')}"])
    rows = cli("audit", run.dir).rows
    assert (list(rows[0]), len(rows)) == (["input", "label", "suggested", "score"], 111)
    assert {row["input"]: row["suggested"] for row in rows if float(row["score"]) > 0} == swapped
    assert run.model.audit("data").input.tolist() == [row["input"] for row in rows]
    for page in ("audit.html", "report.html"):
        assert "train/blue/&lt;b&gt;.png" in (run.dir / page).read_text().partition('id="doubtful"')[2]
    assert "at least 5 labelled" in refusal("audit", run.dir, "data/train/red")
    assert "Name the data too" in refusal("audit", shutil.copytree(run.dir / "model", "shipped"))
