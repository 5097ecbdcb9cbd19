"""Whatever goes wrong around a run, there is a way on, and the message names it."""

import os
import shutil
import subprocess
from pathlib import Path

import filelock
import pytest

from ladle import checkpoints as files
from ladle.callbacks import checkpoints
from ladle.distributed import launchers
from ladle.interval import Interval
from ladle.learners.lightning import trainer
from ladle.storage import cache
from tests.runs.commands import training
from tests.support import LADLE, assert_same_run, checkpoint, cli, ended, refusal, results, spawn, table

AUTO = "callbacks.checkpoint.every=auto"
DAMAGE = {
    "lost": lambda model: shutil.rmtree(model),
    "no weights": lambda model: (model / "weights.safetensors").unlink(),
    "cut weights": lambda model: os.truncate(model / "weights.safetensors", 100),
    "cut card": lambda model: os.truncate(model / "model.json", 100),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_model_is_rebuilt(damage, unbroken, people):
    shutil.copytree(unbroken(), "run")
    DAMAGE[damage](Path("run/model"))
    assert "`ladle resume`" in refusal("predict", "run", people)
    assert "built again" in cli("resume", "run").err
    assert_same_run("run", unbroken())
    assert "already finished" in cli("resume", "run").err


def test_without_checkpoints_the_results_are_kept(unbroken):
    shutil.copytree(unbroken(), "run", ignore=shutil.ignore_patterns("model", "checkpoints"))
    assert "lost its checkpoints" in refusal("resume", "run")
    assert results("run") == results(unbroken())


@pytest.mark.parametrize("name", ["metrics.csv", "report.html", "media/curves.png", "media/test/mistakes.csv"])
def test_a_file_that_is_only_to_look_at_never_ends_a_run(name, people, unbroken, after_step):
    after_step(1, lambda _: Path("run", name, "held").mkdir(parents=True))  # No file can take a full folder's place.
    notes = cli(*training("classifier", people, "run"), "callbacks.curves.every=3steps").err
    assert notes.count(f"Cannot write {Path('run', name).absolute()}") == 1
    assert results("run")["test"] == results(unbroken())["test"]


def test_by_default_short_epochs_are_not_each_saved_and_the_best_is_kept(people, monkeypatch, after_step):
    words, written, write = ["trainer.max_steps=20", "task.monitor=loss"], [], files.write_checkpoint

    def spoil(module):
        module.net.head.bias.data[0] = 50

    after_step(12, spoil)
    cli(*training("classifier", people, "often"), *words)
    assert results("often")["selected_step"] == 10
    after_step(12, spoil)
    for module in (trainer, checkpoints):
        monkeypatch.setattr(module, "write_checkpoint", lambda *both: (written.append(both[1]), write(*both)))
    cli(*training("classifier", people, "run"), *words, AUTO)
    assert len(written) == 2
    assert_same_run("run", "often")
    assert checkpoint("run", "best")["global_step"] == results("run")["selected_step"]


def test_by_default_the_clock_saves(people, unbroken, after_step, monkeypatch):
    expected = unbroken()
    monkeypatch.setattr(checkpoints, "AUTO_INTERVAL", Interval(1e-9, "minute"))
    after_step(8, lambda _: 1 / 0)
    assert "ZeroDivisionError" in cli(*training("classifier", people, "run"), AUTO, code=1).err
    assert checkpoint("run")["global_step"] == 7
    assert [row["step"] for row in table("run/metrics.csv")] == ["3", "5", "6"]
    cli("resume", "run")
    assert_same_run("run", expected)


def test_a_cache_that_cannot_be_written(people, monkeypatch):
    monkeypatch.setenv("LADLE_CACHE", "cache")
    cli(*training("classifier", people, "first"), "trainer.max_steps=1")
    for entry in Path("cache/stores").glob("*/size"):  # Permissions would not stop root.
        (lock := entry.parent.with_suffix(".lock")).unlink(missing_ok=True)
        lock.mkdir()
    assert "Set LADLE_CACHE to another" in refusal(*training("classifier", people, "run"))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_stdout():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([LADLE, "recipes"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "Error: Cannot write the output: No space left on device.\n")


def test_without_flock_a_lock_that_was_left_is_named(people, signal_after, monkeypatch):
    signal_after(2)
    cli(*training("classifier", people, "run"), code=143)
    monkeypatch.setattr(filelock, "FileLock", filelock.SoftFileLock)
    Path("run/.lock").write_text("1\nanother-machine\n")
    assert f"delete {Path('run/.lock').absolute()}" in refusal("resume", "run")
    Path("run/.lock").unlink()
    cli("resume", "run")


def test_a_wait_for_the_cache_names_the_lock(monkeypatch):
    monkeypatch.setenv("LADLE_CACHE", "cache")
    monkeypatch.setattr(cache, "PATIENCE_SECONDS", 0.01)
    other, notes = filelock.FileLock(cache.cache_dir("stores") / "key.lock"), []
    other.acquire()
    monkeypatch.setattr(cache.log, "warning", lambda note: (notes.append(note), other.release()))
    with cache.entry("stores", "key"):
        assert f"delete {other.lock_file}" in notes[0]


def test_parallel_srun_steps_each_have_their_own_master(monkeypatch):
    job = {"JOB_ID": "7", "NODELIST": "node[1-4]", "STEP_NUM_TASKS": "2", "STEP_NUM_NODES": "2", "PROCID": "0"}
    found = []
    for step, nodes in enumerate(("node[1-2]", "node[3-4]")):
        for name, value in (job | {"STEP_ID": str(step), "STEP_NODELIST": nodes}).items():
            monkeypatch.setenv(f"SLURM_{name}", value)
        found.append(launchers._from_slurm())
    assert [one["MASTER_ADDR"] for one in found] == ["node1", "node3"]
    assert found[0]["MASTER_PORT"] != found[1]["MASTER_PORT"]


@pytest.mark.slow
def test_a_failed_gloo_group_names_the_interface(people):
    process = spawn(LADLE, *training("classifier", people, "run"), "trainer.devices=2", GLOO_SOCKET_IFNAME="missing0")
    assert "Set GLOO_SOCKET_IFNAME" in ended(process, 1).err


def test_keeping_all_checkpoints_of_small_data_keeps_one_for_each_of_the_recipes_epochs(colours):
    cli(
        "train",
        "recipe=classifier",
        f"data.path={colours}",
        "net=small_conv",
        "callbacks.checkpoint.keep=all",
        "run.dir=run",
    )
    assert len(list(Path("run/checkpoints").glob("step-*"))) == 6
