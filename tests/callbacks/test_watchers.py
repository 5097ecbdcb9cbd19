from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from jupyter_client.manager import run_kernel
from PIL import Image

import ladle
from tests.runs.commands import TASKS, training
from tests.support import assert_same_run, blobs, checkpoint, cli, refusal, table

PICTURES = {
    "metric": "hardest_pairs",
    "autoencoder": "reconstructions",
    "gan": "samples",
    "translation": "translations",
}


def steps_in(folder, suffix):
    return sorted(int(file.stem.split("-")[1]) for file in Path(folder).glob(f"*{suffix}"))


@pytest.mark.parametrize("task", TASKS)
def test_watching_never_changes_the_result(task, people, unbroken):
    watchers = "histograms.every=1step gradient_norms.every=1step tiles.every=4steps curves.every=2epochs"
    overrides = [f"callbacks.{word}" for word in [*watchers.split(), "histograms.keys=[output]"]]
    cli(*training(task, people, "watched"), *overrides)
    assert_same_run("watched", unbroken(task))
    assert steps_in(f"watched/media/val/{PICTURES.get(task, 'answers')}", ".png") == [4, 8, 12, 14]
    assert Path("watched/media/curves.png").exists()
    assert {path.name for path in (unbroken(task) / "media").iterdir()} == {"inputs.png", "test"}


def test_scalars_histograms_and_norms_are_the_real_values(after_step):
    gradients = {}
    after_step(4, lambda module: gradients.update(head=[w.grad.clone() for w in module.net.head.parameters()]))
    overrides = ["trainer.max_steps=4", "callbacks.histograms.keys=[output]", "callbacks.histograms.bins=5"]
    run = ladle.train("classifier", blobs([50, 50]), overrides)
    saved = np.load(run.dir / "media/histograms/step-000004.npz")
    counts, edges = np.histogram(checkpoint(run.dir)["state_dict"]["net.head.weight"].double(), 5)
    np.testing.assert_array_equal(saved["weights/net.head.weight/counts"], counts)
    np.testing.assert_allclose(saved["weights/net.head.weight/edges"], edges)
    assert saved["step/output/counts"].sum() == 64 * 2
    norms = {row["layer"]: float(row["norm"]) for row in table(run.dir / "media/train/gradient_norms/step-000004.csv")}
    assert norms["net.head"] == pytest.approx(torch.cat([g.flatten() for g in gradients["head"]]).norm().item())
    last = table(run.dir / "metrics.csv")[-1]
    assert last["lr/hidden"] == last["lr/head"] == last["lr/biases"] == last["lr"]
    assert float(last["speed/items_per_second"]) > 0
    assert 0 < float(last["speed/data_wait_share"]) < 1


def test_dead_and_exploding_layers_are_named_once(after_step, capsys):
    def train(*overrides):
        ladle.train(
            "classifier", blobs([50, 50]), ["trainer.max_steps=6", "callbacks.gradient_norms.every=1step", *overrides]
        )
        return capsys.readouterr().err

    said = train("callbacks.gradient_norms.print=true", "callbacks.progress.every=3steps")
    assert "Warning" not in said
    assert (said.count("gradient norm\n"), said.count("Training: ")) == (6, 2)
    after_step(2, lambda module: module.net.encoder.body[2].bias.data.fill_(-1e3))
    assert train().count("No gradient reaches net.encoder.body.2,") == 1
    after_step(2, lambda module: module.net.head.weight.data.normal_(0, 1e5))
    with pytest.raises(ladle.LadleError, match="diverged"):
        train()
    assert "The gradient is exploding in net.encoder.body.2" in capsys.readouterr().err


def test_a_steps_images_by_key(people):
    command = *training("classifier", people, "run"), "callbacks.tiles.every=1epoch"
    cli(*command, "callbacks.tiles.keys=[input]")
    assert steps_in("run/media/train/input", ".png") == [5, 10, 14]
    assert "Did you mean 'input'" in cli(*command, "run.dir=other", "callbacks.tiles.keys=[inptu]", code=2).err
    assert "500steps or 2epochs" in refusal(*command, "run.dir=third", "callbacks.scalars.every=1minute")


@pytest.mark.slow
def test_curves_show_inline_in_a_notebook():
    overrides = ["trainer.max_epochs=3", "callbacks.curves.every=1epoch"]
    code = f"import ladle; ladle.train('classifier/digits', overrides={overrides})"
    messages = []
    with run_kernel() as kernel:
        reply = kernel.execute_interactive(code, output_hook=messages.append, timeout=180)
    assert reply["content"]["status"] == "ok"
    shown = [message["msg_type"] for message in messages if "image/png" in message["content"].get("data", {})]
    assert shown == ["display_data", "update_display_data"]


@pytest.mark.filterwarnings("ignore")
def test_under_a_plain_trainer(with_charts):
    data = ladle.AutoencoderDataModule("digits")
    callbacks = [ladle.Scalars(), ladle.Histograms(), ladle.GradientNorms(), ladle.Tiles(), ladle.Curves()]
    trainer = pl.Trainer(max_epochs=2, callbacks=callbacks, default_root_dir="out", logger=False)
    trainer.fit(ladle.AutoencoderModule(data.spec), data)
    assert [row["step"] for row in table("out/metrics.csv")] == ["22", "44"]
    assert {path.name for path in Path("out/media").iterdir()} == {"curves.png", "histograms", "train", "val"}
    assert Image.open("out/media/curves.png").width > 800
