"""What ranks, shards and a bucket cost. Run it from the repository's root, on an idle machine.

    python -m benchmarks.scale DATA [ranks] [shards] [bucket] [sorted]

DATA is as for reproduce.py. The shards hold Fashion-MNIST's images as PNG files, shifted to make more of them.
"""

import contextlib
import csv
import gzip
import io
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from webdataset import TarWriter

from ladle.process import environment
from tests import s3_server

LADLE = sys.executable, "-m", "ladle"
NET = "recipe=classifier", "net=small_conv", "data.batch_size=128", "callbacks=minimal", "trainer.val_every=100epochs"
FEATURES = """
import json, sys, time, torch
from ladle.config.overrides import parse
from ladle.config.request import Request
from ladle.runs.ranks import ranks_for
from ladle.runs.selection import candidates_for, select

request = Request.of(parse(sys.argv[1:]))
with ranks_for(request.config):
    job, start = select(*candidates_for(request, None), False), time.monotonic()
    job.learner.prepare()
    print(json.dumps({"rate": len(job.data.pool) / (time.monotonic() - start)}))
"""


def run(*words, until=None, **variables):
    """Return a command's seconds, its peak memory beside mapped files, and its output. It is ended at `until`."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as out:
        start, peak = time.monotonic(), 0
        process = psutil.Popen(words, env=os.environ | {"LADLE_CACHE": cache} | variables, stdout=out, stderr=out)
        while process.poll() is None and not (until and until()):
            peak = max(peak, (memory := process.memory_info()).rss - memory.shared)
            time.sleep(0.05)
        seconds, has_failed = time.monotonic() - start, process.poll()
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
        out.seek(0)
        return sys.exit(out.read()) if has_failed else (seconds, peak, out.read())


def fashion(data, count, by_class=False):
    images, labels = (
        np.frombuffer(gzip.decompress((data / "fashion_mnist" / f"train-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    images, labels = images[16:].reshape(-1, 28, 28), labels[8:]
    for row in np.argsort(labels[:count], kind="stable") if by_class else range(count):
        turn, place = divmod(row, len(labels))
        yield np.roll(images[place], divmod(turn, 5), (0, 1)), int(labels[place])


def write_shards(name, items, each):
    Path(name).mkdir()
    with contextlib.ExitStack() as stack:
        for row, (pixels, label) in enumerate(items):
            if row % each == 0:
                shard = stack.enter_context(TarWriter(f"{name}/train-{row // each:03}.tar", mtime=0))
            Image.fromarray(pixels).save(png := io.BytesIO(), "PNG", compress_level=1)
            shard.write({"__key__": f"{row:07}", "png": png.getvalue(), "cls": label})


def logged(folder, column):
    file = Path(folder, "metrics.csv")
    rows = csv.DictReader(io.StringIO(file.read_text())) if file.exists() else ()
    return [(int(row["step"]), float(row[column])) for row in rows if row.get(column)]


def ranks(data):
    words = "recipe=classifier", f"data.path={data / 'flowers'}", "candidate=supervised/dinov2"
    for count in (1, 2):
        out = run(sys.executable, "-c", FEATURES, *words, f"trainer.devices={count}", OMP_NUM_THREADS="1")[2]
        print(f"Features of the flowers, {count} x 1 thread: {json.loads(out.splitlines()[-1])['rate']:.1f} a second")


def shards(data):
    def started(source):
        words = f"data.path={source}", f"run.dir={source}_start", "trainer.max_steps=1", "trainer.limit_val_batches=1"
        return run(*LADLE, "train", *NET, *words, until=Path(f"{source}_start/checkpoints/last.ckpt").exists)

    for count in (1000, 100_000, 1_000_000):
        write_shards(f"shards{count}", fashion(data, count), 10_000)
        seconds, peak, _ = started(f"shards{count}")
        print(f"{count:,} images in shards: the first step after {seconds:.1f} s, at {peak / 1e6:,.0f} MB", flush=True)
    np.savez("stored.npz", **dict(zip("xy", map(np.array, zip(*fashion(data, 60_000), strict=True)), strict=True)))
    for source in ("stored.npz", "shards100000"):
        words = (
            f"data.path={source}",
            f"run.dir={source}_run",
            "trainer.max_epochs=2",
            "callbacks.scalars.every=25steps",
        )
        run(*LADLE, "train", *NET, *words)
        halves = np.array_split([rate for _, rate in logged(f"{source}_run", "speed/items_per_second")], 2)
        print(f"{source}, items a second in each epoch: {[round(np.median(half)) for half in halves]}", flush=True)


def bucket(data):
    write_shards("small", fashion(data, 24_000), 1000)
    with s3_server.started(Path.cwd()) as server, environment(server.variables):
        url = server.put("small", "small")
        server.behave(delay=0.05)
        for name, gigabytes in (("cached", "50"), ("streamed", "0")):
            words = *NET, f"data.path={url}", "trainer.max_epochs=2", "callbacks.scalars.every=10steps"
            run(*LADLE, "train", *words, f"run.dir={name}", LADLE_CACHE_GB=gigabytes)
            shares = logged(name, "speed/data_wait_share")
            second = statistics.mean(share for step, share in shares if step > shares[-1][0] / 2)
            print(f"A bucket 50 ms away, {name}: {second:.1%} of the second epoch is spent waiting", flush=True)


def sorted_by_class(data):
    for name in ("mixed", "sorted"):
        write_shards(name, fashion(data, 60_000, name == "sorted"), 3000)
        run(
            *LADLE,
            "train",
            *NET,
            f"data.path={name}",
            "trainer.max_epochs=1",
            f"run.dir={name}_run",
            LADLE_CACHE_GB="0",
        )
        results = json.loads(Path(f"{name}_run", "results.json").read_text())
        print(f"One epoch of {name} shards: {results['test']['accuracy']:.1%}, {results['interval']}", flush=True)


if __name__ == "__main__":
    measures = {"ranks": ranks, "shards": shards, "bucket": bucket, "sorted": sorted_by_class}
    folder = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for measure in sys.argv[2:] or measures:
            measures[measure](folder)
