import errno
import os
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch

import ladle
from ladle.callbacks.exact_resume import ExactResume
from ladle.errors import Stopped
from tests.runs.commands import TASKS, training
from tests.support import (
    assert_same_run,
    blobs,
    checkpoint,
    cli,
    picture,
    refusal,
    results,
    snapshot,
    table,
)


@pytest.fixture
def stopped(people, signal_after):
    signal_after(7)
    cli(*training("classifier", people, "run"), code=143)
    return Path("run")


@pytest.mark.parametrize("task", TASKS)
def test_a_run_stopped_again_and_again_ends_as_an_unbroken_one(task, people, unbroken, signal_after):
    # Mid-epoch, at an epoch's edge, just after one, and after the last step.
    stops = {2: signal.SIGINT, 5: signal.SIGTERM, 6: signal.SIGUSR1, 14: signal.SIGTERM}
    expected, command = unbroken(task), training(task, people, "run")
    for step, number in stops.items():
        signal_after(step, number)
        assert "ladle resume run" in cli(*command, code=128 + number).err
        assert checkpoint("run")["global_step"] == step
        command = "resume", "run"
    cli(*command)
    assert_same_run("run", expected)
    assert [int(row["step"]) for row in table("run/metrics.csv")] == [3, 5, 6, 9, 10, 12, 14]


def test_a_signal_during_the_last_checkpoint_stops_the_run(people, unbroken, monkeypatch):
    expected = unbroken()

    def signal_at_the_end(_, trainer, *__):
        if trainer.global_step == trainer.max_steps:
            signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch:
        patch.setattr(ExactResume, "on_save_checkpoint", signal_at_the_end)
        cli(*training("classifier", people, "run"), code=143)
    assert checkpoint("run")["global_step"] == 14
    cli("resume", "run")
    assert_same_run("run", expected)


def test_the_plateau_and_early_stopping_carry_over(signal_after):
    np.savez("data.npz", *blobs([60, 60], spread=4))
    command = "train recipe=classifier data.path=data.npz task.monitor=loss schedule=plateau trainer.max_epochs=200"
    words = [*command.split(), "callbacks.early_stopping.patience=5"]
    cli(*words, "run.dir=whole")
    end = results("whole")["steps"]
    assert end < 400
    signal_after(end - 3)
    signal_after(end)
    cli(*words, "run.dir=run", code=143)
    cli("resume", "run", code=143)
    cli("resume", "run")
    assert_same_run("run", "whole")


def test_the_run_and_its_data_may_move(stopped, people, unbroken):
    stopped.rename("moved")
    shutil.copytree(people, "copy", copy_function=shutil.copy)
    cli("resume", "moved", "data.path=copy")
    assert_same_run("moved", unbroken())


@pytest.mark.parametrize("lost", [["checkpoints"], ["checkpoints", "run.json", "splits.csv"]])
def test_before_the_first_checkpoint(stopped, unbroken, lost):
    for name in lost:
        (stopped / name).rename(name)
    cli("resume", stopped)
    assert_same_run(stopped, unbroken())


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-20000] + b"\xff" * 8 + b[-19992:]])
def test_a_damaged_last_checkpoint_falls_back(stopped, unbroken, damage):
    last = stopped / "checkpoints" / "last.ckpt"
    last.write_bytes(damage(last.read_bytes()))
    assert "last.ckpt is damaged. Falling back to step-000005.ckpt" in cli("resume", stopped).err
    assert_same_run(stopped, unbroken())


def test_overrides_apply_and_are_kept(stopped):
    cli("resume", stopped, "optim.lr=0.5e-3", "schedule.final=1")
    before = snapshot(stopped)
    assert "already finished" in cli("resume", stopped).err
    assert "would end at step 10" in refusal("resume", stopped, "trainer.max_epochs=2")
    assert snapshot(stopped) == before
    cli("resume", stopped, "trainer.max_epochs=4")
    assert results(stopped)["steps"] == 20
    assert {row["lr"] for row in table(stopped / "metrics.csv") if int(row["step"]) > 7} == {"0.0005"}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("net.width=8", "net.width was 4 and is now 8"),
        ("net=mlp", "from small_conv to mlp"),
        ("data.size=8", "data.size was None and is now 8"),
        ("optim.lr=fast", "valid number"),
        ("optim.rl=1", "Did you mean 'optim.lr'"),
    ],
)
def test_changes_that_cannot_apply_are_refused(stopped, override, message):
    before = snapshot(stopped / "checkpoints"), (stopped / "config.yaml").read_text()
    assert message in refusal("resume", stopped, override)
    assert (snapshot(stopped / "checkpoints"), (stopped / "config.yaml").read_text()) == before


def test_a_net_edited_in_the_config_is_refused(stopped):
    (stopped / "config.yaml").write_text((stopped / "config.yaml").read_text().replace("width: 4", "width: 8"))
    assert "net.width was 4" in refusal("resume", stopped)


def test_changed_data_is_refused_with_the_difference(stopped, people):
    shutil.copytree(people, "copy")
    picture((0, 0, 0), 0).save("copy/p00/0.png")
    Path("copy/p01/0.png").rename("copy/p01/new.png")
    message = refusal("resume", stopped, "data.path=copy")
    assert "1 item added (p01/new.png); 1 item removed (p01/0.png); 1 item changed (p00/0.png)" in message


def test_repeating_the_command_carries_on(people, unbroken, signal_after):
    command = *training("classifier", people, "run"), "run.resume=auto"
    expected = unbroken()
    signal_after(7)
    cli(*command, code=143)
    assert "optim.lr was 0.01 and is now 0.5" in refusal(*command, "optim.lr=0.5")
    assert "Resuming at step 7" in cli(*command).err
    assert_same_run("run", expected)
    before = snapshot("run")
    assert "already finished" in cli(*command).err
    assert snapshot("run") == before


def test_data_in_memory_resumes_by_repeating_the_call(signal_after):
    def train(folder):
        return ladle.train(
            "classifier", blobs([30, 30]), {"run.dir": folder, "run.resume": "auto", "trainer.max_steps": 6}
        )

    before = signal.getsignal(signal.SIGINT)
    signal_after(3, signal.SIGINT)
    with pytest.raises(Stopped):
        train("run")
    assert signal.getsignal(signal.SIGINT) is before
    assert "given in memory" in refusal("resume", "run")
    assert_same_run(train("run").dir, train("whole").dir)


def test_a_second_ctrl_c_quits_without_saving(people, after_step):
    after_step(7, lambda _: [signal.raise_signal(signal.SIGINT) for _ in range(2)])
    cli(*training("classifier", people, "run"), code=130)
    assert checkpoint("run")["global_step"] == 5


def test_an_exception_leaves_a_crash_checkpoint_that_is_not_resumed(people, unbroken, after_step):
    expected = unbroken()
    after_step(7, lambda _: 1 / 0)
    assert "ZeroDivisionError" in cli(*training("classifier", people, "run"), code=1).err
    assert checkpoint("run", "crash")["global_step"] == 7
    assert "Resuming at step 5" in cli("resume", "run").err
    assert_same_run("run", expected)


@pytest.mark.parametrize("task", TASKS)
def test_divergence_leaves_the_last_good_checkpoint(task, people, after_step):
    after_step(7, lambda module: [weight.data.fill_(torch.nan) for weight in module.parameters()])
    assert "diverged" in cli(*training(task, people, "run"), "callbacks.checkpoint.every=1step", code=1).err
    assert checkpoint("run")["global_step"] == 6
    assert all(value.isfinite().all() for value in checkpoint("run")["state_dict"].values())


def test_a_failed_write_is_an_error_and_the_earlier_checkpoint_stays(people, unbroken, after_step):
    expected, limits = unbroken(), resource.getrlimit(resource.RLIMIT_FSIZE)
    after_step(7, lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1])))
    try:
        message = cli(*training("classifier", people, "run"), code=1).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f".ckpt: {os.strerror(errno.EFBIG)}" in message
    assert checkpoint("run")["global_step"] == 5
    assert not list(Path("run").rglob("*.partial"))
    cli("resume", "run")
    assert_same_run("run", expected)


@pytest.mark.parametrize(
    ("every", "keep", "steps"),
    [("4steps", "all", [4, 8, 12]), ("4steps", 1, [12]), ("2epochs", 5, [10]), ("1epoch", 0, [])],
)
def test_which_checkpoints_are_kept(people, unbroken, every, keep, steps):
    cli(
        *training("classifier", people, "run"),
        f"callbacks.checkpoint.every={every}",
        f"callbacks.checkpoint.keep={keep}",
    )
    assert sorted(path.stem for path in Path("run/checkpoints").iterdir()) == [
        "best",
        "last",
        *(f"step-{n:06}" for n in steps),
    ]
    assert_same_run("run", unbroken())


@pytest.mark.parametrize(("minutes", "saved"), [("0.000001", 7), ("60", 5)])
def test_checkpoints_by_the_clock(people, after_step, minutes, saved):
    seen = []
    after_step(8, lambda _: seen.append(checkpoint("run")["global_step"]))
    cli(*training("classifier", people, "run"), f"callbacks.checkpoint.every={minutes}minutes")
    assert seen == [saved]


def test_a_model_without_checkpoints_is_not_trained_over(unbroken):
    shutil.copytree(unbroken(), "run", ignore=shutil.ignore_patterns("checkpoints"))
    assert "lost its checkpoints" in refusal("resume", "run", "trainer.max_steps=20")
    assert results("run") == results(unbroken())


def test_an_extension_that_diverges_can_be_taken_back(unbroken):
    shutil.copytree(unbroken(), "run")
    cli("resume", "run", "trainer.max_steps=20", "optim.lr=1e30", code=1)
    cli("resume", "run", "trainer.max_steps=14")
    assert_same_run("run", unbroken())


def test_a_repeated_command_reads_the_data_where_it_says(people, unbroken, signal_after):
    shutil.copytree(people, "scratch")
    for step, data in ((3, people), (7, "scratch"), (9, people)):
        signal_after(step)
        cli(*training("classifier", data, "run"), "run.resume=auto", code=143)
    shutil.rmtree("scratch")
    cli("resume", "run")
    assert_same_run("run", unbroken())


def test_early_stopping_waits_for_the_least_epochs(people, monkeypatch):
    losses = iter([1, 2, 0.9, 0.8, 0.7, 3, 3, 3, 3])
    monkeypatch.setattr(ladle.ClassifierModule, "scores", lambda *_: {"accuracy": 0.0, "loss": float(next(losses))})
    words = "task.monitor=loss", "callbacks.early_stopping.patience=1", "trainer.min_epochs=4", "trainer.max_steps=40"
    cli(*training("classifier", people, "run"), *words)
    assert results("run")["steps"] == 30
