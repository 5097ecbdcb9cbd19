import re
from pathlib import Path

import numpy as np
import pytest

from tests.support import blobs, checkpoint, cli, refusal, results, snapshot

COMMAND = "train", "-m", "recipe=classifier", "data.path=a,b.npz", "trainer.max_steps=5", "task.monitor=loss"


@pytest.fixture(autouse=True)
def _data(_in_empty_folder):
    np.savez("a,b.npz", *blobs([30, 30]))


def ranking(outcome):
    return [re.split(r"  +", line) for line in outcome.out.rpartition("\nJob ")[2].splitlines()[1:]]


def test_jobs_are_ranked_on_validation_and_a_failure_stops_nothing():
    rows = ranking(cli(*COMMAND, "optim.lr=1e-6,-1,1e-2", "seed=range(2)", "run.dir=sweep", code=1))
    assert sorted(path.name for path in Path("sweep").iterdir()) == ["0", "1", "4", "5"]
    assert [row[0].split()[0] for row in rows[::2]] == ["optim.lr=0.01", "optim.lr=1e-06", "optim.lr=-1"]
    assert [row[1] for row in rows] == [
        *(f"{results(row[2])['val']['loss']:.4g}" for row in rows[:4]),
        "failed",
        "failed",
    ]


def test_a_stopped_sweep_carries_on(after_step, signal_after):
    command = *COMMAND, "seed=0,1", "run.dir=sweep", "run.resume=auto"
    after_step(5, lambda _: signal_after(2))
    cli(*command, code=143)
    first = snapshot("sweep/0")
    assert len(ranking(cli(*command))) == 2
    assert (snapshot("sweep/0"), results("sweep/1")["steps"]) == (first, 5)


def test_a_mistyped_key_ends_a_sweep_before_it_begins():
    assert "Did you mean 'optim.lr'" in refusal(*COMMAND, "optim.rl=1,2")
    assert not Path("runs").exists()


@pytest.mark.slow
def test_two_jobs_on_two_ranks_give_two_folders():
    cli(*COMMAND, "seed=0,1", "trainer=cpu", "trainer.devices=2")
    assert [checkpoint(file.parent)["world_size"] for file in Path().rglob("config.yaml")] == [2, 2]


def test_a_first_job_without_its_data_stops_nothing():
    Path("a,b.npz").rename("good.npz")
    rows = ranking(cli("train", "-m", "recipe=classifier", "data.path=missing,good.npz", "trainer.max_steps=1", code=1))
    assert [(row[0], row[1] == "failed") for row in rows] == [
        ("data.path=good.npz", False),
        ("data.path=missing", True),
    ]


def test_losses_of_different_kinds_are_ranked_by_a_score_that_they_share():
    outcome = cli("train", "-m", "recipe=autoencoder", "data.path=a,b.npz", "trainer.max_steps=1", "loss=l1,mse")
    assert outcome.out.rpartition("\nJob ")[2].split()[0] == "val/mse"
    assert cli("compare", "runs").out.split()[:2] == ["run", "val/mse"]
