"""Ladle beside its alternatives. The sides of a measure take turns, and the medians are printed with their ratio.

    python benchmarks/bench.py DATA PEERS_PYTHON [MEASURE...] [--rounds N]

DATA is as for reproduce.py. Each side is a process of its own, with an empty cache.
"""

import argparse
import csv
import json
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from faces import write_snapshots
from PIL import Image

HERE = Path(__file__).parent
LADLE = sys.executable, "-m", "ladle"
EPOCHS = {"classifier/fashion_mnist": 2, "autoencoder/fashion_mnist": 2, "gan/fashion_mnist": 1, "metric/lfw": 5}


def timed(*words):
    """A command's seconds and peak memory beside mapped files, and what it prints as JSON on its last line."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as out:
        start, peak = time.monotonic(), 0
        process = psutil.Popen([*map(str, words)], env=os.environ | {"LADLE_CACHE": cache}, stdout=out, stderr=out)
        while process.poll() is None:
            memory = process.memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.02)
        seconds = time.monotonic() - start
        out.seek(0)
        lines = out.read().splitlines()
    if process.returncode:
        sys.exit("\n".join(lines[-30:]))
    printed = next((json.loads(line) for line in reversed(lines) if line.startswith('{"')), {})
    return {"seconds": seconds, "megabytes": peak / 1e6} | printed


def train(*words, run=None):
    with tempfile.TemporaryDirectory() as folder:
        found = timed(*LADLE, "train", *words, f"run.dir={run or folder}")
        results = json.loads(Path(run or folder, "results.json").read_text())
    return found | {"train_seconds": results["train_seconds"], **results["test"]}


def compare(title, key, sides, rounds):
    """Each side's median, and that as a multiple of the first side's. `key` may be several, with spaces between."""
    taken = [{name: side() for name, side in sides.items()} for _ in range(rounds)]
    print(f"\n{title}. Rounds: {rounds}")
    for one in key.split():
        values = {name: [turn[name][one] for turn in taken] for name in sides}
        first = statistics.median(next(iter(values.values())))
        for name, own in values.items():
            median, span = statistics.median(own), f"{min(own):.4g} to {max(own):.4g}"
            print(f"  {one}, {name}: {median:.4g} ({span}), ratio {median / first:.2f}", flush=True)


def fashion(args, *words):
    return train("recipe=classifier/fashion_mnist", f"data.path={args.data / 'fashion_mnist'}", *words)


def usual(args, net, workers):
    return timed(args.peers, HERE / "peers" / "usual_lightning.py", args.data / "fashion_mnist", net, workers)


def mlp_epoch(args, _):
    mlp = "net=mlp", "net.width=128", "optim=adamw", "augment=none", "data.batch_size=128", "trainer.max_epochs=1"
    peers = {f"usual Lightning, {count} workers": partial(usual, args, "mlp", count) for count in range(3)}
    yield "An epoch of a small MLP", "train_seconds", {"Ladle": partial(fashion, args, *mlp), **peers}


def overhead(args, _):
    for recipe, epochs in EPOCHS.items():
        words = f"recipe={recipe}", f"data.path={args.data / recipe.partition('/')[2]}", f"trainer.max_epochs={epochs}"
        bare = partial(timed, sys.executable, HERE / "bare_loop.py", *words)
        yield f"{epochs} epochs of {recipe}", "train_seconds", {"bare loop": bare, "Ladle": partial(train, *words)}


def to_92(args, _):
    sides = {
        "Ladle": partial(fashion, args, "trainer.max_epochs=3"),
        "usual Lightning": partial(usual, args, "conv", 0),
    }
    yield "To 92% on Fashion-MNIST", "seconds accuracy", sides


def flowers(args, _):
    folder, script = args.data / "flowers", HERE / "peers" / "fastai_fine_tune.py"
    fastai = partial(timed, args.peers, script, folder, "resnet18.a1_in1k", 224)
    ladle = partial(train, "recipe=classifier", f"data.path={folder}", "net=timm", "optim=adamw")
    yield "The flowers, with ResNet-18", "seconds accuracy", {"Ladle": ladle, "fastai": fastai}


def against_script(title, folder):
    script = partial(timed, sys.executable, HERE / "peers" / "frozen_features.py", folder)
    ladle = partial(train, "recipe=classifier", f"data.path={folder}")
    return title, "seconds accuracy", {"the short script": script, "Ladle": ladle}


def script_flowers(args, _):
    yield against_script("The flowers", args.data / "flowers")


def script_few_flowers(args, scratch):
    shutil.copytree(args.data / "flowers" / "test", scratch / "test")
    for folder in (args.data / "flowers" / "train").iterdir():
        (scratch / "train" / folder.name).mkdir(parents=True)
        for photo in sorted(folder.iterdir())[:15]:
            shutil.copy(photo, scratch / "train" / folder.name)
    yield against_script("The first 15 flowers of each class", scratch)


def script_few_texts(args, scratch):
    shutil.copy(args.data / "banking77" / "test.csv", scratch)
    with (args.data / "banking77" / "train.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    random.Random(0).shuffle(rows)  # Neighbouring rows are near paraphrases.
    rows.sort(key=itemgetter(1))
    with (scratch / "train.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [header, *(row for _, own in groupby(rows, itemgetter(1)) for row in islice(own, 10))]
        )
    yield against_script("10 texts of each class of banking77", scratch)


def table_splits(data):
    """Yield the tables as their title, label, score, training rows and test rows."""
    houses = pd.read_csv(data / "california.csv").sample(frac=1, random_state=0)
    yield "California housing", "median_house_value", "r2", houses[4000:], houses[:4000]
    is_test = (machines := pd.read_csv(data / "machines.csv")).pop("split") == "test"
    yield "The AI4I machines", "failure", "f1", machines[~is_test], machines[is_test]
    names = [*(f"column{number}" for number in range(1, 15)), "income"]
    adult = [pd.read_csv(data / "adult" / f"adult.{end}", names=names, comment="|") for end in ("data", "test")]
    yield "Adult", "income", "accuracy", *(one.assign(income=one.income.str.strip(" .")) for one in adult)
    passengers = pd.read_csv(data / "titanic.csv").drop(columns="PassengerId").sample(frac=1, random_state=0)
    yield "Titanic", "Survived", "accuracy", passengers[300:], passengers[:300]
    yield "Bike rentals", "cnt", "r2", *(pd.read_csv(data / "bikes" / f"{name}.csv") for name in ("past", "future"))


def tables(args, scratch):
    """AutoGluon's time limit is what Ladle's whole command has just taken."""
    taken = {}

    def ladle(label, score):
        recipe = "regressor" if score == "r2" else "classifier"
        taken.update(train(f"recipe={recipe}", f"data.path={scratch}", f"data.label={label}"))
        return dict(taken)

    def autogluon(label, score):
        return timed(args.peers, HERE / "peers" / "autogluon_tables.py", scratch, label, score, taken["seconds"])

    for title, label, score, *parts in table_splits(args.data):
        for name, part in zip(("train", "test"), parts, strict=True):
            part.to_csv(scratch / f"{name}.csv", index=False)
        sides = {"Ladle": partial(ladle, label, score), "AutoGluon": partial(autogluon, label, score)}
        yield title, f"seconds {score}", sides


def series(args, scratch):
    def ladle(file):
        shutil.rmtree(run := scratch / "run", ignore_errors=True)
        found = train("recipe=classifier", f"data.path={file}", run=run)
        timed(sys.executable, HERE / "rocket_features.py", file, scratch / "features.npz")
        return found | {"largest_gap": float("nan")}

    for name, keys in (("leaves", "seconds accuracy largest_gap"), ("chest", "seconds accuracy")):
        file = args.data / f"{name}.npz"
        aeon = partial(timed, args.peers, HERE / "peers" / "aeon_minirocket.py", file, scratch / "features.npz")
        yield f"The series of {name}", keys, {"Ladle": partial(ladle, file), "aeon": aeon}


def faces(args, scratch):
    write_snapshots(args.data, scratch)
    files = f"data.detector={args.data / 'yunet.onnx'}", f"net.path={args.data / 'dlib.onnx'}"
    train("recipe=metric/faces", f"data.path={scratch / 'known'}", *files, run=scratch / "run")
    (scratch / "small").mkdir()
    for photo in sorted((args.data / "lfw" / "lfw").glob("*/*.jpg"))[::26]:
        shutil.copy(photo, scratch / "small")
    for title, folder in (
        ("Faces in snapshots of 2000 x 1500", "new"),
        ("Faces in LFW's photos of 250 x 250", "small"),
    ):
        dlib = partial(timed, args.peers, HERE / "peers" / "dlib_faces.py", scratch / folder)
        ladle = partial(timed, sys.executable, HERE / "embed_rate.py", scratch / "run", scratch / folder)
        yield title, "photos_a_second with_a_face", {"dlib": dlib, "Ladle": ladle}


def anomalies(args, scratch):
    folder, run = args.data / "tiles", scratch / "run"

    def ladle():
        shutil.rmtree(run, ignore_errors=True)
        return train("recipe=anomaly", f"data.path={folder}", run=run)

    anomalib = partial(timed, args.peers, HERE / "peers" / "anomalib_patchcore.py", folder, "resnet18.a1_in1k", 0.001)
    yield "The magnetic tiles", "seconds roc_auc megabytes", {"Ladle": ladle, "anomalib": anomalib}
    scoring = partial(timed, sys.executable, HERE / "score_time.py", run, folder / "test" / "good")
    yield "Scoring one image", "milliseconds", {"Ladle": scoring}


def streets(args, scratch):
    folder, seconds = args.data / "streets", []

    def ladle():
        found = train("recipe=segmenter", f"data.path={folder}")
        seconds.append(found["seconds"])
        return found

    def smp():
        return timed(args.peers, HERE / "peers" / "smp_unet.py", folder, seconds[-1])

    yield "Segmenting the streets", "seconds iou", {"Ladle": ladle, "U-Net of smp": smp}


def predict(args, scratch):
    small = "net=small_conv", "trainer.max_steps=2"
    train("recipe=classifier", f"data.path={args.data / 'flowers'}", *small, run=(run := scratch / "run"))
    (folder := scratch / "photos").mkdir()
    for photo in sorted(args.data.resolve().glob("lfw/lfw/*/*.jpg"))[:10_000]:
        (folder / photo.name).symlink_to(photo)
    torch, one = partial(timed, sys.executable, "-c", "import torch"), partial(timed, *LADLE, "predict", run, photo)
    yield "Predicting one image", "seconds", {"import torch": torch, "Ladle": one}
    parts = {part: partial(timed, sys.executable, HERE / "predict_parts.py", run, folder, part) for part in PARTS}
    yield "Predicting 10,000 JPEGs", "seconds", {**parts, "Ladle": partial(timed, *LADLE, "predict", run, folder)}


def bundle(args, scratch):
    """The bundle runs in a new environment with its own requirements."""
    photos, python, run = args.data / "flowers" / "test", scratch / "env" / "bin" / "python", scratch / "run"
    train("recipe=classifier", f"data.path={args.data / 'flowers'}", run=run)
    timed(*LADLE, "export", run, "-o", folder := scratch / "bundle")
    timed(sys.executable, "-m", "venv", scratch / "env")
    timed(python, "-m", "pip", "install", "--requirement", folder / "requirements.txt")
    for name, place in (("The bundle", folder), ("Its environment", scratch / "env"), ("This one", Path(sys.prefix))):
        print(f"{name}: {sum(file.lstat().st_size for file in place.rglob('*')) / 1e6:,.0f} MB")
    for title, inputs in (("A cold start on one photo", min(photos.glob("*/*"))), ("The test photos", photos)):
        torch = {"import torch": partial(timed, sys.executable, "-c", "import torch")} if inputs.is_file() else {}
        sides = {"ladle predict": (*LADLE, "predict", run), "the bundle": (python, folder / "predict.py")}
        yield title, "seconds", torch | {name: partial(timed, *words, inputs) for name, words in sides.items()}


def scaling(args, scratch):
    """Few steps of a small net, since training itself needs no more memory as it goes on."""
    generator, counts, peaks = np.random.default_rng(0), (100_000, 1_000_000), defaultdict(list)
    for number in range(max(counts)):
        name, image = f"{number % 10}/{number}.png", generator.integers(0, 256, (16, 16, 3), np.uint8)
        first, *others = files = [scratch / str(count) / name for count in counts if number < count]
        for file in files if number < 10 else ():
            file.parent.mkdir(parents=True)
        Image.fromarray(image).save(first, compress_level=0)
        for file in others:
            file.hardlink_to(first)

    def side(count):
        found = train("recipe=classifier", f"data.path={scratch / str(count)}", "net=mlp", "trainer.max_steps=200")
        peaks[count].append(found["megabytes"])
        return found

    yield "Ten times the data", "seconds megabytes", {f"{count:,} files": partial(side, count) for count in counts}
    few, many = (statistics.median(peaks[count]) for count in counts)
    print(f"  bytes for each further item: {1e6 * (many - few) / (counts[1] - counts[0]):.0f}")


PARTS = ("decoding", "forward")
SCRIPTS = (script_flowers, script_few_flowers, script_few_texts)
MEASURES = {
    measure.__name__: measure
    for measure in (
        mlp_epoch,
        overhead,
        to_92,
        flowers,
        *SCRIPTS,
        tables,
        series,
        faces,
        anomalies,
        streets,
        predict,
        bundle,
        scaling,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers", type=Path)
    parser.add_argument("measures", nargs="*", default=[*MEASURES], help=", ".join(MEASURES))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    for name in args.measures:
        with tempfile.TemporaryDirectory() as scratch:
            for comparison in MEASURES[name](args, Path(scratch)):
                compare(*comparison, args.rounds)


if __name__ == "__main__":
    main()
