"""The share of a training's time that goes into the watching callbacks, timed inside their hooks.

Two whole runs differ by more than that from noise alone.

    python benchmarks/callback_cost.py recipe=classifier/fashion_mnist [KEY=VALUE...]
"""

import sys
import tempfile
import time

import ladle
from ladle.callbacks.progress import Progress
from ladle.config.compose import compose
from ladle.config.overrides import parse
from ladle.training.run.lifecycle import start

HOOKS = ("on_train_batch_end", "on_validation_start", "on_validation_end", "on_train_end")
spent = []


def clocked(hook):
    def wrapper(*arguments):
        began = time.monotonic()
        hook(*arguments)
        spent.append(time.monotonic() - began)

    return wrapper


if __name__ == "__main__":
    for callback in (ladle.Scalars, ladle.Histograms, ladle.GradientNorms, ladle.Tiles, ladle.Curves, Progress):
        for name in HOOKS:
            setattr(callback, name, clocked(getattr(callback, name)))
    with tempfile.TemporaryDirectory() as folder:
        seconds = start(compose(parse([*sys.argv[1:], f"run.dir={folder}"]))).results["train_seconds"]
    print(f"Callbacks: {sum(spent):.1f} s of {seconds:.1f} s, or {sum(spent) / seconds:.1%}")
