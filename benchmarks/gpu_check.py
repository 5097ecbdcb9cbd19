"""Each task's items a second beside a bare loop, and `predict` beside the forward pass. It downloads nothing.

    python benchmarks/gpu_check.py [--steps N] [--minutes M] [OVERRIDE...]

The nets have the general recipes' sizes for the device at hand, with random weights, and the images are noise.
Compiling is slow, so those rows come last, and are left out once the time is up.
"""

import argparse
import contextlib
import io
import itertools
import logging
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch
from bare_loop import job_of, steps
from PIL import Image

import ladle
from ladle.tensors import prepare

GOAL = 1.15
WARM_UP = 10  # Steps that are not timed.
TASKS = {
    "classifier": "net=small_conv",
    "regressor": "net=small_conv",
    "metric": "net=small_conv",
    "autoencoder": "net=conv",
    "gan": "net=projected net.critic=null task.judge=null",
    "translation": "net.critic=null task.judge=null data.filter.classes=[0,1]",
}


class Timed(Exception):
    pass


class Stopwatch(pl.Callback):
    """Ends the run with its time: the test and the report are no part of the measure."""

    def __init__(self, last):
        self.last = last

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == WARM_UP:
            self.start = now()
        if trainer.global_step == self.last:
            raise Timed(now() - self.start)


def now():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def row(name, items, seconds, bare_seconds):
    ratio = seconds / bare_seconds
    verdict = "" if ratio <= GOAL else f"  misses {GOAL}"
    print(f"{name:<24}{items / seconds:>12,.0f}{items / bare_seconds:>12,.0f}{ratio:>8.2f}{verdict}", flush=True)


def training(task, compiled, args):
    last = WARM_UP + args.steps
    words = [*TASKS[task].split(), "data.path=images.npz", f"trainer.compile={compiled}", *args.overrides]
    words += [f"trainer.max_steps={last + 1}", f"trainer.val_every={last + 1}steps"]
    job = job_of([f"recipe={task}", *words])
    start, end = (now() for step, _ in enumerate(steps(job)) if step in (WARM_UP, last))
    try:
        ladle.train(task, None, [*words, "callbacks.timer._target_=__main__.Stopwatch", f"callbacks.timer.last={last}"])
    except Timed as timed:
        row(
            task + (", compiled" if compiled else ""),
            args.steps * job.learner.stream.batch_size,
            *timed.args,
            end - start,
        )


def inference(recipe, verb, words, count):
    """On JPEGs of 224 px, beside the net alone on a batch that is already on the device."""
    resnet = ["net=timm", "net.name=resnet50", "net.pretrained=false", "data.size=224", "trainer.max_steps=1"]
    with contextlib.redirect_stdout(io.StringIO()):
        model = ladle.train(recipe, "photos", [*resnet, *words]).model
    files = list(itertools.islice(itertools.cycle(Path("photos").glob("*/*.jpg")), count))
    batch = prepare(model.codec, torch.from_numpy(model.codec.decode_all(files[: model.pass_size])[0]).to(model.device))
    for _ in range(2):  # The first round warms up.
        start = now()
        getattr(model, verb)(files)
        middle = now()
        for done in range(0, count, len(batch)):
            model.net(batch[: count - done])
        end = now()
    row(f"{recipe}: {verb}", count, middle - start, end - middle)


def write_data(count):
    random = np.random.default_rng(0)
    np.savez("images.npz", x=random.integers(256, size=(count, 64, 64, 3), dtype=np.uint8), y=np.arange(count) % 32)
    for number in range(40):
        (folder := Path("photos", "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(random.integers(256, size=(28, 28, 3), dtype=np.uint8))
        coarse.resize((224, 224)).save(folder / f"{number}.jpg")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--minutes", type=float, default=4, help="after which nothing more is compiled")
    parser.add_argument("overrides", nargs="*")
    args, on_gpu = parser.parse_args(), torch.cuda.is_available()
    deadline = time.monotonic() + 60 * args.minutes
    logging.getLogger("ladle").setLevel(logging.ERROR)
    print(torch.cuda.get_device_name() if on_gpu else "No GPU: these figures are the CPU's.")
    print(f"{'items a second':<24}{'Ladle':>12}{'bare':>12}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["LADLE_CACHE"] = folder
        write_data(8192 if on_gpu else 1024)
        for task in TASKS:
            training(task, False, args)
        inference("classifier", "predict", [], 8192 if on_gpu else 24)
        inference("anomaly", "score", ["data.label=none"], 2048 if on_gpu else 24)
        for task in TASKS:
            if time.monotonic() < deadline:
                training(task, True, args)
            else:
                print(f"{task}, compiled: left out for want of time. Raise --minutes.")


if __name__ == "__main__":
    main()
