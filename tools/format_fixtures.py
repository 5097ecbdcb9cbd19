"""Write a tiny run of each task into tests/formats/FORMAT. Run it once, when `ladle.files.FORMAT` is raised."""

import json
import os
import shutil
from pathlib import Path

import numpy as np

import ladle
from ladle.files import FORMAT

NETS = {
    "classifier": "net=small_conv net.width=2",
    "metric": "net=small_conv net.width=2 net.embedding_size=4",
    "autoencoder": "net.width=2 net.hidden=4 net.code_size=2 net.variational=true",
    "gan": "net.width=2 net.hidden=4 net.code_size=2",
}

folder = Path(__file__).resolve().parents[1] / "tests" / "formats" / str(FORMAT)
folder.mkdir(parents=True)
os.chdir(folder)
random, labels = np.random.default_rng(0), np.repeat(np.arange(8), 6)
images = (random.integers(0, 200, (8, 8, 8))[labels] + random.integers(0, 50, (48, 8, 8))).astype(np.uint8)
np.savez_compressed("data.npz", x=images, y=labels)

for task, net in NETS.items():
    overrides = [*net.split(), "trainer.max_steps=20", "trainer.val_every=20steps", "callbacks=minimal"]
    run = ladle.train(task, "data.npz", [*overrides, "callbacks.checkpoint.keep=0", f"run.dir={task}"])
    expected = {"embed": run.model.embed(images[::12]).tolist()}
    if "sample" in run.model.verbs:
        expected["sample"] = run.model.sample(1).tolist()
    Path(f"{task}.json").write_text(json.dumps(expected) + "\n")

    shutil.rmtree(run.dir / "media")
    for name in ("report.html", ".lock", "checkpoints/best.ckpt"):
        (run.dir / name).unlink(missing_ok=True)
    for file in (run.dir / "config.yaml", run.dir / "run.json"):
        file.write_text(file.read_text().replace(f"{folder}{os.sep}", ""))
