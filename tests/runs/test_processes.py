"""Real processes and real signals. Each start costs seconds of imports, so a test follows one run a long way."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

import ladle
from ladle.checkpoints import numbered
from tests.runs.commands import TASKS, training
from tests.support import (
    LADLE,
    ROOT,
    assert_same_run,
    blobs,
    checkpoint,
    cli,
    ended,
    refusal,
    results,
    spawn,
    table,
    wait_for,
)

LONG = "trainer.max_steps=60", "callbacks.checkpoint.keep=all"


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def ranks_once_training(process, run):
    """Wait until the run has written one more checkpoint."""
    before = len(numbered(Path(run, "checkpoints")))
    wait_for(lambda: len(numbered(Path(run, "checkpoints"))) > before, process)
    first = psutil.Process(process.pid)
    return [first, *sorted(first.children(), key=lambda child: child.environ()["RANK"])]


def all_gone(processes):
    wait_for(lambda: not any(rank.is_running() and rank.status() != psutil.STATUS_ZOMBIE for rank in processes))
    return True


@pytest.fixture(scope="module")
def two_ranks(people, tmp_path_factory):
    run = tmp_path_factory.mktemp("two_ranks")
    cli(*training("classifier", people, run), *LONG, "trainer.devices=2")
    return run


@pytest.mark.slow
def test_the_lock_holds_while_a_job_lives_and_kill_9_loses_nothing(people):
    process = spawn(LADLE, *training("classifier", people, "run"), *LONG)
    ranks_once_training(process, "run")
    process.send_signal(signal.SIGSTOP)
    try:
        assert "Another job is training" in refusal("resume", "run")
    finally:
        process.kill()
    ended(process, -signal.SIGKILL)
    cli("resume", "run")
    cli(*training("classifier", people, "whole"), *LONG)
    assert_same_run("run", "whole")


@pytest.mark.slow
def test_two_ranks_survive_a_lagging_rank_and_the_death_of_either(people, two_ranks):
    process = spawn(sys.executable, "-m", "ladle", *training("classifier", people, "run"), *LONG, "trainer.devices=2")
    ranks = ranks_once_training(process, "run")
    ranks[1].suspend()
    ranks[1].terminate()
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)
    ranks[1].resume()
    assert ended(process, 143).err.count("ladle resume run") == 1
    assert all_gone(ranks)

    process = spawn(LADLE, "resume", "run")
    ranks = ranks_once_training(process, "run")
    ranks[1].kill()
    assert "Rank 1 was killed by SIGKILL" in ended(process, 1).err
    assert all_gone(ranks)

    process = spawn(LADLE, "resume", "run")
    ranks = ranks_once_training(process, "run")
    process.kill()
    ended(process, -signal.SIGKILL)
    assert all_gone(ranks)
    assert checkpoint("run")["global_step"] < 60

    cli("resume", "run")
    assert_same_run("run", two_ranks)


@pytest.mark.slow
def test_three_ranks_resume_exactly_and_another_number_goes_on(people):
    command = *LONG, "trainer.devices=3"
    process = spawn(LADLE, *training("classifier", people, "run"), *command)
    ranks_once_training(process, "run")
    process.send_signal(signal.SIGINT)
    ended(process, 130)
    assert checkpoint("run")["global_step"] < 60
    cli("resume", "run")
    cli(*training("classifier", people, "whole"), *command)
    assert_same_run("run", "whole")
    assert "by 3 processes so far, and by 1" in cli("resume", "run", "trainer.devices=1", "trainer.max_steps=61").err


@pytest.mark.slow
def test_two_torchrun_nodes_train_as_two_local_ranks_do(people, two_ranks):
    launcher = sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"
    command = f"--master-port={free_port()}", "-m", "ladle", *training("classifier", people, "null"), *LONG
    nodes = [spawn(*launcher, f"--node-rank={n}", *command, LADLE_CACHE=f"cache{n}") for n in (0, 1)]
    assert [ended(node).out.count("Results are in") for node in nodes] == [1, 0]
    (run,) = Path("runs/classifier").iterdir()
    assert_same_run(run, two_ranks)


def slurm(tasks, rank=0):
    values = {"NTASKS": tasks, "NNODES": 1, "PROCID": rank, "LOCALID": rank, "NODEID": 0, "NODELIST": "127.0.0.1"}
    return {f"SLURM_{name}": str(value) for name, value in values.items()} | {"SLURM_JOB_ID": "7"}


@pytest.mark.slow
def test_srun_tasks_join_as_ranks(people, two_ranks):
    command, port = (LADLE, *training("classifier", people, "run"), *LONG, "trainer.devices=2"), str(free_port())
    for task in [spawn(*command, **slurm(2, rank), MASTER_PORT=port) for rank in (0, 1)]:
        ended(task)
    assert_same_run("run", two_ranks)


@pytest.mark.parametrize("devices", [1, 2])
def test_other_numbers_of_slurm_tasks_are_refused(people, monkeypatch, devices):
    for name, value in slurm(3).items():
        monkeypatch.setenv(name, value)
    assert "SLURM started 3 tasks" in refusal(*training("classifier", people, "run"), f"trainer.devices={devices}")


@pytest.mark.slow
def test_two_ranks_take_the_same_steps_as_one_and_count_each_item_once(monkeypatch):
    for name, value in slurm(1).items():  # A single task starts its own ranks.
        monkeypatch.setenv(name, value)
    inputs, labels = blobs([70, 70, 70], spread=2)
    overrides = ["trainer=cpu", "trainer.max_steps=6", "optim=sgd", "net.dropout=0", "data.test_fraction=0.1"]
    one, two = (ladle.train("classifier", (inputs, labels), [*overrides, f"trainer.devices={n}"]) for n in (1, 2))
    assert (checkpoint(two.dir)["world_size"], two.results["counts"]) == (2, {"train": 168, "val": 21, "test": 21})
    torch.testing.assert_close(checkpoint(one.dir)["state_dict"], checkpoint(two.dir)["state_dict"])
    losses = [[float(row["train/loss"]) for row in table(run.dir / "metrics.csv")] for run in (one, two)]
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    for split in ("val", "test"):
        assert one.results[split]["per_class"] == two.results[split]["per_class"]
        assert one.results[split]["loss"] == pytest.approx(two.results[split]["loss"], rel=1e-4)


@pytest.mark.slow
def test_in_every_task_ranks_differ_in_data_and_noise_agree_in_weights_and_resume_exactly(people):
    launcher = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    ended(spawn(*launcher, f"--master-port={free_port()}", "-m", "tests.runs.two_ranks", people, PYTHONPATH=str(ROOT)))
    for task in TASKS:
        assert_same_run(f"{task}/whole", f"{task}/stopped")


@pytest.mark.slow
def test_the_sbatch_script_passes_the_signal_on_and_requeues(people):
    scontrol = Path("scontrol")
    scontrol.write_text('#!/bin/sh\necho "$@" > asked\n')
    scontrol.chmod(0o755)
    path = os.pathsep.join([str(Path.cwd()), str(Path(LADLE).parent), os.environ["PATH"]])
    overrides = training("classifier", people, "run")[1:]
    job = spawn("bash", ROOT / "examples" / "train.sbatch", *overrides, *LONG, **slurm(1), PATH=path)
    wait_for(Path("run/checkpoints/last.ckpt").exists, job)
    job.send_signal(signal.SIGUSR1)
    assert "Stopped by SIGUSR1" in ended(job, 128 + signal.SIGUSR1).err
    assert Path("asked").read_text() == "requeue 7\n"


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@pytest.mark.parametrize("task", TASKS)
def test_on_two_gpus(task, people):
    cli(*training(task, people, "run"), "data.batch_size=32", "trainer=gpu", "trainer.devices=2")
    assert (checkpoint("run")["world_size"], results("run")["steps"]) == (2, 14)


@pytest.mark.slow
def test_a_sweep_on_several_ranks_ranks_its_jobs_though_one_diverges(people):
    words = *training("classifier", people, "sweep"), "trainer.devices=2", "optim=sgd", "-m", "optim.lr=1e30,1e-3"
    port = str(free_port())
    tasks = [spawn(LADLE, *words, **slurm(2, rank), MASTER_PORT=port) for rank in (0, 1)]
    assert ["failed" in ended(task, 1).out for task in tasks] == [True, False]  # In the ranking.
    assert results("sweep/1")["steps"] == 14


@pytest.mark.slow
def test_a_rank_that_runs_out_of_memory_says_what_to_do(people):
    Path("greedy.py").write_text("def loss(output, target):\n    raise MemoryError\n")
    words = *training("classifier", people, "run"), "trainer.devices=2", "losses.more._target_=greedy.loss"
    assert "Raise optim.accumulate" in ended(spawn(LADLE, *words), 1).err
