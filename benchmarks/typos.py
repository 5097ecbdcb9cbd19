"""Train `classifier/text` with and without typos, and score both on clean and on mistyped test texts.

    python benchmarks/typos.py TABLE...

Every fifth row is the test. Its typos come from the generator that training uses, at twice the rate and another seed.
"""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import torch

import ladle
from ladle.augment.typos import KINDS, mistype
from ladle.console import muted
from ladle.data.sources import open_source
from ladle.files import write_csv
from ladle.tensors import to_array, to_tensor

RATE = 0.1


def mistyped(codec, texts):
    torch.manual_seed(1)
    return to_array(codec, mistype(to_tensor(codec, torch.from_numpy(codec.decode_all(texts)[0])), RATE, KINDS))


def measure(table, folder):
    index = open_source(table)
    splits = np.resize(["train"] * 4 + ["test"], len(index))
    write_csv(
        data := folder / "data.csv", ("text", "label", "split"), zip(index.items, index.labels, splits, strict=True)
    )
    test = index.only(splits == "test")
    for augment in ("typos", "none"):
        with contextlib.redirect_stdout(io.StringIO()), muted():
            run = ladle.train("classifier/text", data, {"augment": augment, "run.dir": folder / augment})
        right = run.model.predict(mistyped(run.model.codec, test.items)).label == test.labels
        clean, baseline = (run.results[part]["accuracy"] for part in ("test", "baseline"))
        print(f"{table}, augment={augment}: clean {clean:.1%} (TF-IDF {baseline:.1%}), mistyped {right.mean():.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    for table in parser.parse_args().tables:
        with tempfile.TemporaryDirectory() as folder:
            measure(table, Path(folder))
