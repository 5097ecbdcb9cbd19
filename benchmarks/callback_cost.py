"""The share of a training's time that goes into the watching callbacks and the checkpoints, timed inside their hooks.

Two whole runs differ by more than that from noise alone.

    python benchmarks/callback_cost.py recipe=classifier/fashion_mnist [KEY=VALUE...]
"""

import sys
import tempfile
import time
from collections import Counter

import ladle
from ladle.callbacks.checkpoints import Checkpoints
from ladle.callbacks.progress import Progress
from ladle.config.overrides import parse
from ladle.config.request import Request
from ladle.runs.lifecycle import start

HOOKS = ("on_train_batch_start", "on_train_batch_end", "on_validation_start", "on_validation_end", "on_train_end")
CALLBACKS = {
    "Watching": (ladle.Scalars, ladle.Histograms, ladle.GradientNorms, ladle.Tiles, ladle.Curves, Progress),
    "Checkpoints": (Checkpoints,),
}
spent = Counter()


def clocked(hook, purpose):
    def wrapper(*arguments):
        began = time.monotonic()
        hook(*arguments)
        spent[purpose] += time.monotonic() - began

    return wrapper


if __name__ == "__main__":
    for purpose, callbacks in CALLBACKS.items():
        for callback in callbacks:
            for name in HOOKS:
                setattr(callback, name, clocked(getattr(callback, name), purpose))
    with tempfile.TemporaryDirectory() as folder:
        seconds = start(Request.of(parse([*sys.argv[1:], f"run.dir={folder}"]))).results["train_seconds"]
    for purpose in CALLBACKS:
        print(f"{purpose}: {spent[purpose]:.1f} s of {seconds:.1f} s, or {spent[purpose] / seconds:.1%}")
