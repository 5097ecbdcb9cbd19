from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

import ladle
from ladle.tasks.autoencoder.net import kl_divergence
from tests.support import blobs, cli, refusal, table, write_classes

DIGITS = load_digits().images
QUICK = ["net.code_size=8", "trainer.max_steps=250", "trainer.val_every=250steps"]


def rows_of(run, split):
    return [int(row["input"]) for row in table(run.dir / "splits.csv") if row["split"] == split]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return ladle.train("autoencoder", "digits", [*QUICK, f"run.dir={tmp_path_factory.mktemp('run')}"])


def test_it_beats_pca_on_digits_and_the_baseline_is_pca(run):
    train, test = (DIGITS[rows_of(run, split)].reshape(-1, 64) / 16 for split in ("train", "test"))
    pca = PCA(8).fit(train)
    assert run.results["baseline"]["mse"] == pytest.approx(
        np.mean((pca.inverse_transform(pca.transform(test)) - test) ** 2), rel=1e-3
    )
    assert run.results["test"]["mse"] < 0.8 * run.results["baseline"]["mse"]
    assert run.model.eval("digits") == run.results["test"]


def test_the_verbs_agree_with_each_other_and_with_the_test(run):
    test = DIGITS[rows_of(run, "test")]
    np.save("test.npy", test)
    cli("embed", run.dir, "test.npy", "-o", "codes.npz")
    cli("decode", run.dir, "codes.npz", "-o", "decoded.npy")
    cli("reconstruct", run.dir, "test.npy", "-o", "again.npy")
    decoded, again, mse = np.load("decoded.npy"), np.load("again.npy"), run.results["test"]["mse"]
    assert (decoded.shape, decoded.dtype) == ((len(test), 8, 8, 1), np.uint8)
    np.testing.assert_allclose(decoded.astype(int), again, atol=1)
    assert np.mean((again[..., 0] / 255 - test / 16) ** 2) == pytest.approx(mse, rel=0.01)
    assert np.mean([float(row["score"]) for row in cli("score", run.dir, "test.npy").rows]) == pytest.approx(
        mse, rel=1e-4
    )


def test_outputs_overwrite_nothing_and_keep_every_input(run, colours):
    cli("reconstruct", run.dir, colours, "missing.png", "-o", "out", code=1)
    assert len(list(Path("out").iterdir())) == 61
    assert {"000.png", "000-2.png", "000-3.png"} < {file.name for file in Path("out").iterdir()}
    assert "is data of this" in refusal("reconstruct", run.dir, "out/000.png", "-o", "out")
    cli("reconstruct", run.dir, colours, "-o", "sheet.png")
    assert Image.open("sheet.png").size == (8 * 58 + 2, 8 * 58 + 2)


def test_bad_requests(run):
    np.savez("codes.npz", embeddings=np.zeros((3, 5)))
    np.save("nan.npy", np.array([[0.0] * 8, [np.nan] * 8]))
    assert "codes are N x 8 numbers, and these have shape (3, 5)" in refusal(
        "decode", run.dir, "codes.npz", "-o", "out"
    )
    assert "in rows 1" in refusal("decode", run.dir, "nan.npy", "-o", "out")
    assert "Its verbs are: embed, decode, reconstruct, score, eval" in refusal("sample", run.dir, "-o", "out")
    with pytest.raises(ladle.LadleError, match="no verb 'sample'"):
        run.model.sample(1)
    with pytest.raises(ladle.LadleError, match="bce needs values from 0 to 1"):
        ladle.train("autoencoder", blobs([20, 20])[0], ["loss=bce"])


@pytest.mark.slow
@pytest.mark.parametrize("overrides", ["loss=l1", "loss=bce", "net=mlp net.code_size=8"])
def test_variants_beat_pca(overrides):
    results = ladle.train("autoencoder", "digits", [*QUICK, *overrides.split()]).results
    assert results["test"]["mse"] < results["baseline"]["mse"]


def test_a_denoiser_cleans_noisy_input_better_than_a_plain_autoencoder(run):
    denoiser = ladle.train("autoencoder", "digits", [*QUICK, "task.noise=0.4"])
    clean = DIGITS[rows_of(run, "test")]
    noisy = (clean + np.random.default_rng(0).normal(0, 0.4 * 16, clean.shape)).clip(-16, 32)
    errors = [np.mean((one.model.reconstruct(noisy)[..., 0] / 255 - clean / 16) ** 2) for one in (denoiser, run)]
    assert errors[0] < 0.9 * errors[1]


def test_vectors_come_back_on_their_own_scale():
    hidden = np.random.default_rng(0).normal(size=(400, 2))
    vectors = (hidden @ [[1, 0, 1, 0], [0, 1, -1, 0]]) * [1, 1000, 0.01, 1] + [0, 5000, -3, 7]
    run = ladle.train("autoencoder", vectors, ["net.code_size=2", "net.width=32", *QUICK[1:]])
    assert (np.abs(run.model.reconstruct(vectors) - vectors).mean(axis=0) < [0.1, 100, 0.002, 0.1]).all()


@pytest.mark.slow
def test_a_vae():
    mean, log_variance = torch.randn(2, 5, 3)
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, (log_variance / 2).exp()), normal(0, 1)).sum(dim=1)
    torch.testing.assert_close(kl_divergence(mean, log_variance), expected)

    overrides = [*QUICK, "net.variational=true", "loss=bce"]
    loose, tight = (ladle.train("autoencoder", "digits", [*overrides, f"task.beta={beta}"]) for beta in (0.2, 20))
    assert loose.results["test"]["kl"] > 5 > 0.1 > tight.results["test"]["kl"]
    assert (loose.results["test"]["active_units"], tight.results["test"]["active_units"]) == (8, 0)
    assert loose.results["test"]["frechet"] < tight.results["test"]["frechet"] / 3
    assert loose.model.sample(3).shape == (3, 8, 8, 1)
    assert loose.model.eval("digits") == loose.results["test"]


def test_anomalies():
    random = np.random.default_rng(0)
    for folder, count in (("train/good", 400), ("test/good", 60), ("test/spot", 20), ("ground_truth/spot", 1)):
        Path("parts", folder).mkdir(parents=True)
        for number in range(count):
            pixels = np.linspace(*random.uniform(50, 150, 2), 12) + random.normal(0, 3, (12, 12))
            pixels[2:5, 7:10] += 100 * folder.endswith("spot")
            Image.fromarray(pixels.astype(np.uint8)).save(f"parts/{folder}/{number}.png")
    run = ladle.train("autoencoder", "parts", ["net.code_size=2", "trainer.max_steps=60", "task.false_alarm_rate=0.1"])
    rows = cli("score", run.dir, "parts/test", "--maps", "maps").rows
    assert list(rows[0]) == ["input", "score", "unusual", "map", "error"]
    is_spot, test = np.array(["spot" in row["input"] for row in rows]), run.results["test"]
    assert test["roc_auc"] == pytest.approx(roc_auc_score(is_spot, [float(row["score"]) for row in rows]))
    assert (test["roc_auc"], test["detection_rate"]) == (1, 1)
    assert np.array([row["unusual"] == "true" for row in rows])[~is_spot].mean() == test["false_alarm_rate"] < 0.25
    validation = [f"parts/{row['input']}" for row in table(run.dir / "splits.csv") if row["split"] == "val"]
    assert run.model.score(validation).unusual.sum() in (3, 4)  # The threshold is the fourth greatest of 40.
    heat = np.array(Image.open(rows[-1]["map"]))
    assert heat[2:5, 7:10].min() > heat[6:].max()


@pytest.mark.filterwarnings("ignore")
def test_under_a_plain_trainer():
    data = ladle.AutoencoderDataModule("digits")
    module, trainer = ladle.AutoencoderModule(data.spec), pl.Trainer(max_epochs=15, logger=False)
    before = trainer.test(module, data)[0]["test/mse"]
    trainer.fit(module, data)
    assert trainer.test(module, data)[0]["test/mse"] < before / 3


def test_a_small_class_that_is_drawn_into_the_test_is_no_anomaly():
    inputs = blobs([60])[0]
    run = ladle.train("autoencoder", (inputs, np.arange(60)), ["trainer.max_steps=1"])
    assert (list(run.results["test"]), run.results["interval"]["score"]) == (["mse"], "mse")


def test_a_model_of_unlabelled_items_knows_the_usual_names_of_good_ones(colours):
    model = ladle.train("autoencoder", colours / "red", ["trainer.max_steps=1", "callbacks=minimal"]).model
    assert "roc_auc" in model.eval(write_classes(Path("parts"), {"OK": 3, "crack": 3}, seed=1))
