"""Plans, teachers and pipelines."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

import ladle
from tests.runs.commands import TASKS, training
from tests.support import assert_same_run, blobs, checkpoint, cli, refusal, results, snapshot, table

PLAN = "members={same:{},late:{start_epoch:1,optim:{name:sgd}}}"


def saved(folder):
    return Path(folder, "model", "weights.safetensors").read_bytes()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.slow
def test_a_member_trains_as_it_would_alone_and_a_plan_resumes(task, people, unbroken, signal_after):
    alone = unbroken(task)
    cli(*training(task, people, "whole"), PLAN)
    if task != "autoencoder":  # Alone, a VAE is picked on its loss, which members may not have in common.
        assert saved("whole/members/same") == saved(alone)
    alone, whole = table(alone / "metrics.csv"), table("whole/metrics.csv")
    assert [row["train/loss"] for row in alone] == [row["train/same/loss"] for row in whole]
    assert [bool(row["train/late/loss"]) for row in whole] == [float(row["epoch"]) > 1 for row in whole]

    signal_after(8)
    cli(*training(task, people, "stopped"), PLAN, code=143)
    cli("report", "stopped")
    cli("resume", "stopped")
    assert_same_run("whole", "stopped")
    assert saved("whole/members/late") == saved("stopped/members/late")


def test_the_run_is_its_best_member():
    cli("train", "recipe=classifier/compare_nets", "trainer.max_epochs=2", "run.dir=run")
    each = {name: results(f"run/members/{name}") for name in ("linear", "mlp", "conv")}
    best = results("run")["member"]
    assert each[best]["val"]["accuracy"] == max(one["val"]["accuracy"] for one in each.values())
    assert (results("run")["test"], saved("run")) == (each[best]["test"], saved(f"run/members/{best}"))
    assert cli("eval", "run/members/linear", "digits").json == each["linear"]["test"]
    assert all(f"val/{name}/accuracy" in Path("run/report.html").read_text(encoding="utf-8") for name in each)
    assert "cannot change this" in refusal("resume", "run", "members.mlp.net.width=3")


def test_a_student_follows_its_teacher_who_stays_as_it_was(after_step):
    inputs, labels = blobs([60, 60])
    teacher = ladle.train("classifier", (inputs, 1 - labels), ["trainer.max_steps=40"])  # It has them the wrong way.
    before, seen = snapshot(teacher.dir), []
    after_step(39, lambda module: seen.append(module.own_losses.by_name["teacher"].function.teacher.net))
    taught = ["trainer.max_steps=40", f"teacher.path={teacher.dir}", "teacher.weight=1.0", "trainer.val_every=40steps"]
    student = ladle.train("classifier", (inputs, labels), taught)
    assert student.results["test"]["accuracy"] < 0.15
    assert all(weight.grad is None for weight in seen[0].parameters())
    torch.testing.assert_close(seen[0].state_dict(), teacher.model.net.state_dict(), rtol=0, atol=0)
    assert snapshot(teacher.dir) == before
    assert checkpoint(student.dir)["state_dict"].keys() == checkpoint(teacher.dir)["state_dict"].keys()


def test_a_teacher_has_to_know_the_classes(colour_run):
    assert "does not know the classes" in refusal("train", "recipe=classifier/digits", f"teacher.path={colour_run}")
    assert "no teacher" in refusal("train", "recipe=classifier/distill", "data=digits")


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return ladle.train("autoencoder", "digits", ["trainer.max_steps=100", f"run.dir={tmp_path_factory.mktemp('run')}"])


def test_a_classifier_on_codes_takes_raw_input_and_stands_alone(encoder):
    shutil.copytree(encoder.dir, "encoder")
    run = ladle.train("classifier", "digits", ["data.encoder=encoder", "data.split_seed=3", "trainer.max_steps=100"])
    assert table(run.dir / "splits.csv") == table(encoder.dir / "splits.csv")
    assert run.model.spec.shape == (32,)
    shutil.rmtree("encoder")
    shutil.move(run.dir / "model", "shipped")
    digits = load_digits()
    assert (ladle.load("shipped").predict(digits.images).label == digits.target).mean() > 0.9


@pytest.mark.parametrize("overrides", [["recipe=gan"], ["recipe=autoencoder", "net.variational=true"]])
def test_samples_of_codes_run_back_to_pictures(encoder, overrides):
    cli("train", *overrides, "data=digits", f"data.encoder={encoder.dir}", "trainer.max_steps=3", "run.dir=run")
    model = ladle.load("run")
    codes = torch.randn(4, model.net.code_size)
    first_stage = encoder.model.decode(model.net.decode(codes, torch.arange(4)))
    assert np.abs(model.decode(codes).astype(int) - first_stage).max() <= 1
    cli("sample", "run", "-n", "3", "-o", "out")
    assert sorted(file.name for file in Path("out").iterdir()) == ["0.png", "1.png", "2.png"]


def test_without_an_inverse_samples_are_embeddings(colours, colour_run):
    model = ladle.train("gan", colours, [f"data.encoder={colour_run}", "trainer.max_steps=1"]).model
    assert model.sample(2).shape == (2, 512)
