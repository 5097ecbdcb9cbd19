"""`make soak`: kill each task's training at random moments, repeat its command, and compare with an unbroken run.

Each training is a fork of this process, so that the kills land in the work and not in the imports.
"""

import multiprocessing
import os
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import matplotlib.backends.backend_svg  # noqa: F401
import sklearn.linear_model  # noqa: F401

import ladle
import ladle.runs.lifecycle
from ladle.callbacks import checkpoints
from ladle.interval import Interval
from ladle.tasks.anomaly import learner
from tests.runs.commands import TASKS, training
from tests.support import assert_same_run, cli, describe_people, write_people

KILLS = int(os.environ.get("KILLS", 20))
OFTEN = "callbacks.checkpoint.every=2steps"
JOBS = {task: (task, OFTEN) for task in (*TASKS, "anomaly")}
JOBS["folds"] = "classifier", OFTEN, "data.folds=3", "trainer.max_steps=8"
JOBS["by the clock"] = "classifier", "callbacks.checkpoint.every=auto"


def start(task, root, name):
    """A run with a cache of its own, so that a kill can also land in decoding."""
    os.environ["LADLE_CACHE"] = str(root / task / f"cache-{name}")
    base, *more = JOBS[task]
    words = *training(base, root / "data", root / task / name), "trainer.max_steps=32", "run.resume=auto", *more
    process = multiprocessing.get_context("fork").Process(target=cli, args=words)
    process.start()
    return process


def finish(process):
    process.join()
    assert process.exitcode == 0


def stage(run):
    marks = {"results.json": None, "checkpoints/last.ckpt": "after a checkpoint", "config.yaml": "before a checkpoint"}
    marks = {"results.json": None, "folds/0": "in a fold"} | marks
    return next((words for name, words in marks.items() if (run / name).exists()), "before the run folder")


def soak(task, root, chance):
    began = time.monotonic()
    finish(start(task, root, "whole"))
    seconds, stages, attempt = time.monotonic() - began, Counter(), 0
    while stages.total() < KILLS:
        name = str(attempt := attempt + 1)
        process = start(task, root, name)
        process.join(chance.uniform(0, seconds))
        process.kill()
        process.join()
        if where := stage(root / task / name):  # Otherwise the kill came too late to count.
            finish(start(task, root, name))
            assert_same_run(root / task / name, root / task / "whole")
            stages[where] += 1
    print(f"{task}: {KILLS} of {KILLS} kills ended bit-identical ({dict(stages)})", flush=True)


if __name__ == "__main__":
    checkpoints.AUTO_INTERVAL = learner.AUTO_INTERVAL = Interval(0.002, "minute")
    for public in ladle.__all__:
        getattr(ladle, public)
    with tempfile.TemporaryDirectory() as folder:
        describe_people(write_people(Path(folder, "data"), 18, 6))
        for task in JOBS:
            soak(task, Path(folder), random.Random())
