import shutil
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from omegaconf import OmegaConf
from safetensors.torch import load_file
from sklearn import metrics
from sklearn.datasets import load_digits

import ladle
from ladle.data import Classes
from ladle.nets.encoders.backbone import Backbone
from ladle.tasks.classifier.scores import scores_of
from tests.support import blobs, checkpoint, cli, refusal, results, table, write_classes


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize(("classes", "present"), [(2, 2), (5, 5), (5, 3)])
def test_scores_agree_with_scikit_learn(classes, present):
    torch.manual_seed(0)
    targets = torch.randint(present, (300,)).minimum(torch.randint(present, (300,)))
    logits = 30 * (torch.randn(300, classes) + torch.eye(classes)[targets])
    answers = logits.argmax(dim=1)
    target = Classes(tuple("abcde"[:classes]), shares=tuple(np.linspace(2, 1, classes)))
    scores = scores_of(target, logits, targets)
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(targets, answers))
    assert scores["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(targets, answers))
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(targets, answers, average="macro"))
    precision, recall, _, count = metrics.precision_recall_fscore_support(targets, answers, labels=range(present))
    found = [list(row.values()) for row in scores["per_class"].values()]
    np.testing.assert_allclose(found, np.transpose([precision, recall, count]))
    assert scores["worst_class"] == "abcde"[recall.argmin()]
    if classes == 2:
        assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(targets, logits[:, 1] - logits[:, 0]))
        weights = torch.rand(300)
        weighted, margins = scores_of(target, logits, targets, weights), logits[:, 1] - logits[:, 0]
        assert weighted["f1"] == pytest.approx(metrics.f1_score(targets, answers, sample_weight=weights))
        expected = metrics.average_precision_score(targets, margins, sample_weight=weights)
        assert weighted["average_precision"] == pytest.approx(expected)


def test_the_digits_recipe_learns_and_predict_agrees_with_its_test():
    run = ladle.train("classifier/digits", overrides={"trainer.max_epochs": 4})
    assert run.results["test"]["accuracy"] > 0.97
    assert run.results["baseline"]["accuracy"] > 0.94
    assert run.results["baseline"].keys() == {"name", *run.results["test"]}
    assert run.model.eval("digits") == run.results["test"]
    rows = [int(row["input"]) for row in table(run.dir / "splits.csv") if row["split"] == "test"]
    digits = load_digits()
    hits = run.model.predict(digits.images[rows]).label == digits.target[rows]
    assert hits.mean() == run.results["test"]["accuracy"]


@pytest.mark.parametrize("balance", ["auto", "weights", "sampling"])
def test_uneven_classes(balance, capsys):
    overrides = {"data.balance": balance, "trainer.max_steps": 100, "net.depth": 0, "optim.lr": 0.05}
    run = ladle.train("classifier", blobs([1900, 100], spread=3), overrides)
    assert run.results["monitor"] == "average_precision"
    assert run.results["majority"] == {"class": "0", "accuracy": 0.95, "balanced_accuracy": 0.5}
    assert run.results["test"]["recall"] > 0.1
    assert "always '0'" in capsys.readouterr().out


def test_a_class_too_small_to_split_stays_in_training(capsys):
    run = ladle.train("classifier", blobs([10, 10, 2]), ["trainer.max_steps=1"])
    assert "too small to split, kept in training: 2." in capsys.readouterr().err
    assert {row["split"] for row in table(run.dir / "splits.csv") if row["label"] == "2"} == {"train"}


@pytest.mark.parametrize("batch_size", [64, 44])
def test_less_than_a_batch_and_one_over_a_batch(colours, batch_size):
    run = ladle.train("classifier", colours, {"data.batch_size": batch_size, "trainer.max_epochs": 2})
    assert (run.results["counts"]["train"], run.results["steps"]) == (45, 2 if batch_size == 64 else 4)


def test_small_data_is_given_enough_steps():
    run = ladle.train("classifier", blobs([10, 10]), ["trainer.min_steps=60"])
    assert run.results["steps"] == 60
    assert sum(bool(row["val/accuracy"]) for row in table(run.dir / "metrics.csv")) == 15


@pytest.mark.parametrize(
    "overrides",
    [
        "optim=sgd schedule=step",
        "optim=adamw schedule=cosine net=mlp",
        "augment=strong schedule=constant optim.clip=1 optim.accumulate=2",
        "trainer.precision=bf16-mixed augment=photos",
        pytest.param("trainer=gpu", marks=pytest.mark.gpu),
        pytest.param("trainer=gpu trainer.precision=16-mixed optim.clip=1", marks=pytest.mark.gpu),
        pytest.param("trainer=gpu trainer.compile=true", marks=pytest.mark.gpu),
    ],
)
def test_options_learn(colours, overrides):
    run = ladle.train("classifier", colours, ["trainer.max_steps=20", "data.batch_size=16", *overrides.split()])
    assert run.results["test"]["accuracy"] == 1


def test_accumulation_changes_nothing_but_memory():
    shared = ["trainer.max_steps=5", "optim=sgd", "net.dropout=0"]
    runs = [ladle.train("classifier", blobs([50, 50]), [*shared, f"optim.accumulate={n}"]) for n in (1, 3)]
    torch.testing.assert_close(*(checkpoint(run.dir)["state_dict"] for run in runs))


def test_clipping_limits_a_step():
    shared = ["trainer.max_steps=1", "optim=sgd", "optim.momentum=0", "optim.lr=1", "optim.clip=0.01"]
    weights = ladle.train("classifier", blobs([50, 50]), shared).model.net.head.parameters()
    assert torch.cat([weight.flatten() for weight in weights]).norm().item() == pytest.approx(0.01, rel=1e-3)


def test_the_monitor_picks_the_best_checkpoint_and_early_stopping_ends_the_run():
    overrides = ["task.monitor=loss", "callbacks.early_stopping.patience=4", "schedule=plateau", "schedule.warmup=0"]
    run = ladle.train("classifier", blobs([60, 60], spread=4), [*overrides, "trainer.max_epochs=200"])
    history = table(run.dir / "metrics.csv")
    best = min(history, key=lambda row: float(row["val/loss"]))
    assert history.index(best) == len(history) - 5
    assert checkpoint(run.dir, "best")["global_step"] == int(best["step"])
    assert run.results["selected_step"] == int(history[-1]["step"])  # The best leads by no more than chance.
    assert float(history[-1]["lr"]) == pytest.approx(0.3 * float(best["lr"]))
    saved = load_file(run.dir / "model" / "weights.safetensors")["head.weight"]
    assert torch.equal(saved, checkpoint(run.dir)["state_dict"]["net.head.weight"])
    assert not torch.equal(saved, checkpoint(run.dir, "best")["state_dict"]["net.head.weight"])


@pytest.fixture
def photos():
    return write_classes(Path("photos"), {"red": 10, "blue": 10}, size=(70, 90))


def test_a_frozen_backbone_sees_each_item_once(photos, backbone, monkeypatch, capsys):
    net, overrides = backbone
    seen, forward = [], Backbone.forward
    monkeypatch.setattr(
        Backbone, "forward", lambda self, batch: seen.append(int(batch.any()) * len(batch)) or forward(self, batch)
    )
    overrides.append("callbacks=minimal")
    run = ladle.train("classifier", photos, [*overrides, "trainer.max_steps=30", "trainer.val_every=10steps"])
    assert sum(seen) == 20 + 3, "Three more are noise, by which quick.onnx is made and checked."
    assert "features are computed once, and random augmentation is off" in capsys.readouterr().err
    ladle.train("classifier", photos, [*overrides, "trainer.max_steps=1", "seed=1"])
    assert sum(seen) == 20 + 6 + run.results["counts"]["test"]
    assert not any(".encoder." in key for key in checkpoint(run.dir)["state_dict"])

    shutil.rmtree("backbone")
    assert run.model.card.net["name"] == "test_resnet"
    assert run.model.eval(photos)["accuracy"] == 1
    kept = run.model.net.encoder.body.model.state_dict()
    assert all(torch.equal(value, net.state_dict()[name]) for name, value in kept.items())


def test_fine_tuning_moves_the_backbone(photos, backbone):
    net, overrides = backbone
    run = ladle.train("classifier/finetune", photos, [*overrides, "trainer.max_steps=2"])
    moved = (run.model.net.encoder.body.model.conv1[0].weight - net.conv1[0].weight).abs().max()
    assert 0 < moved < 0.01  # A tenth of the head's rate.


def test_weights_that_cannot_be_fetched_name_the_way_round(photos):
    command = "train", "recipe=classifier", "data.path=photos", "run.dir=run", "trainer.max_steps=2"
    outcome = cli(*command, code=2)
    assert "Cannot fetch facebook/dinov2-small" in outcome.err
    assert "Cannot fetch the pretrained weights of resnet18.a1_in1k" in outcome.err
    assert "net=small_conv" in outcome.err
    cli(*command, "net=small_conv")
    assert results("run")["steps"] == 2


def test_image_settings_on_vectors_are_refused():
    np.savez("vectors.npz", *blobs([5, 5]))
    command = "train", "recipe=classifier", "data.path=vectors.npz"
    assert "net=mlp" in refusal(*command, "net=small_conv", "augment=none")
    assert "augment.flip cannot be used on vectors" in refusal(*command, "augment.flip=true")
    assert "data.size cannot be used on vectors" in refusal(*command, "data.size=8")


@pytest.mark.filterwarnings("ignore")
def test_under_a_plain_trainer(colours):
    data = ladle.ClassifierDataModule(colours, batch_size=16)
    module = ladle.ClassifierModule(data.spec, optim=OmegaConf.create({"name": "muon", "lr": 0.01}))
    best = pl.callbacks.ModelCheckpoint(monitor="val/loss")
    trainer = pl.Trainer(max_epochs=6, callbacks=[best], logger=pl.loggers.CSVLogger("logs"), log_every_n_steps=1)
    trainer.fit(module, data)
    assert trainer.global_step == 18
    assert "train/loss" in table("logs/lightning_logs/version_0/metrics.csv")[0]
    again = ladle.ClassifierModule.load_from_checkpoint(best.best_model_path, weights_only=True)
    assert pl.Trainer(logger=False).test(again, data)[0]["test/accuracy"] == 1


def test_advice_fits_the_run():
    np.savez("noise.npz", np.random.default_rng(0).normal(size=(60, 40)), y=np.arange(60) % 2)
    command = "train", "recipe=classifier", "data.path=noise.npz", "optim.lr=0.05", "task.monitor=accuracy"
    assert "overfitted" not in cli(*command, "trainer.max_steps=4").out
    assert "right. Add data.\n" in cli(*command, "trainer.max_steps=30", "trainer.val_every=30steps").out

    np.savez("blobs.npz", *blobs([40, 40, 40]))
    behind = cli(
        "train", "recipe=classifier", "data.path=blobs.npz", "optim.lr=1e-9", "trainer.max_steps=1", "net.dropout=0.99"
    ).out
    assert "does not beat the baseline on accuracy.\nTry net=mlp net.depth=0" in behind
