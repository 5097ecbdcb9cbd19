"""Write a tiny run of each kind into tests/formats/FORMAT, with what it answers and how its training goes on.

Run it with the code of a release, as `python -m tools.format_fixtures`. Runs that are already there stay as they are.
"""

import csv
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

import ladle
from ladle.checkpoints import read_checkpoint, write_checkpoint
from ladle.cli.main import main
from ladle.core.module import TaskModule
from ladle.files import FORMAT
from tests.hub_models import write_hub_model
from tests.stand_in_faces import write_album, write_detector, write_tiny_net
from tests.support import recorded_verbs

CLASSIFIER = "recipe=classifier data.path=data.npz net=small_conv net.width=2"
HALVES = "net.width=2 net.hidden=4 net.code_size=2"
RUNS = {
    "classifier": CLASSIFIER,
    "metric": "recipe=metric data.path=data.npz net=small_conv net.width=2 net.embedding_size=4",
    "autoencoder": f"recipe=autoencoder data.path=data.npz {HALVES} net.variational=true",
    "gan": f"recipe=gan data.path=data.npz {HALVES}",
    "table": "recipe=classifier data.path=table.csv net.width=4",
    "text": "recipe=classifier data.path=texts.csv net.size=4 net.width=4 net.ngrams=0",
    "sound": "recipe=classifier data.path=sounds net.width=1 net.depth=1",
    "timm": "recipe=classifier data.path=data.npz net.name=test_efficientnet net.pretrained=false data.size=32",
    "masks": "recipe=autoencoder/image_to_image data.path=pairs.csv data.input=image data.target=mask net.width=2",
    "images": "recipe=autoencoder/image_to_image data.path=pairs.csv data.input=mask data.target=image net.width=2",
    "pipeline": "recipe=gan data.path=data.npz data.encoder=autoencoder net.width=4 net.code_size=2",
    "plan": f"{CLASSIFIER} members={{conv:{{}},late:{{start_epoch:2,net:{{name:mlp,width:4}}}}}}",
    "student": f"{CLASSIFIER} teacher.path=classifier init.path=classifier",
    "own_net": "recipe=classifier data.path=table.csv net._target_=own.Net losses.scaled._target_=own.ScaledLoss",
    "own_halves": "recipe=autoencoder data.path=table.csv net._target_=own.Tied net.code_size=2",
    "regressor": "recipe=regressor data.path=mixed.csv data.input=size,kind,day data.label=price net=mlp net.width=4",
    "tags": "recipe=classifier data.path=mixed.csv data.input=size,kind,day data.label=tags net.width=4",
    "hub": "recipe=classifier data.path=data.npz net=hub net.name=./encoder",
    "anomaly": "recipe=anomaly data.path=data.npz data.label=none net=small_conv net.width=2 data.size=8 "
    "data.batch_size=1",
    "projected": "recipe=gan data.path=data.npz net=projected net.width=2 net.code_size=2 net.critic=null "
    "net.critic_width=2 task.judge=null trainer.precision=32",
    "translation": "recipe=translation data.path=data.npz data.filter.classes=[0,1] net.width=2 net.critic=null "
    "net.critic_width=2 task.judge=null trainer.precision=32",
    "faces": "recipe=metric/faces data.path=album data.detector=models/yunet.onnx net.path=models/net.onnx "
    "net.preprocessing=sface net.embedding_size=4",
    "folds": "recipe=classifier data.path=table.csv net.width=4 data.folds=2",
    "stopped": f"{CLASSIFIER} data.batch_size=8 callbacks.scalars.every=3steps",
}
SHARED = "trainer.max_steps=20 trainer.val_every=20steps callbacks=minimal callbacks.checkpoint.keep=0"
STOPPED_AT = 7
OWN_CODE = '''"""The code that the runs `own_net` and `own_halves` name."""

import torch
from torch import nn


class Net(nn.Linear):
    def __init__(self, shape):
        super().__init__(shape[0], 5)


class ScaledLoss(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, output, target):
        return nn.functional.cross_entropy(self.scale * output, target)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Linear(3, 3)
        self.decoder = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 3))
        self.decoder[1].weight = self.encoder.weight
'''


def write_data():
    random, labels = np.random.default_rng(0), np.repeat(np.arange(8), 6)
    images = (random.integers(0, 200, (8, 8, 8))[labels] + random.integers(0, 50, (48, 8, 8))).astype(np.uint8)
    if not Path("data.npz").exists():
        np.savez_compressed("data.npz", x=images, y=labels)
    if not Path("album").exists():
        write_album(Path("album"), range(32), 2)
    if Path("own.py").exists():
        return
    Path("own.py").write_text(OWN_CODE)

    rows = [f"r{n};{n % 3 + a:.2f};{b:.2f};{c:.2f};k{n % 3}" for n, (a, b, c) in enumerate(random.normal(size=(30, 3)))]
    Path("table.csv").write_text("\n".join(["id;a;b;c;label", *rows]).replace(".", ",") + "\n")
    words = ["今天", "外卖", "the", "food", "was", "a", "bit"]
    rows = [f"{' '.join(random.choice(words, 4))} {['好吃,good', 'awful,bad'][n % 2]}" for n in range(30)]
    Path("texts.csv").write_text("\n".join(["review,label", *rows]) + "\n", encoding="utf-8")

    for number in range(12):
        (folder := Path("sounds", ["low", "high"][number % 2])).mkdir(parents=True, exist_ok=True)
        wave = np.sin(np.arange(400) * (0.3 + number % 2 + 0.02 * number)) + random.normal(0, 0.1, 400)
        soundfile.write(folder / f"{number}.wav", wave / 2, 4000)

    tags = ["old", "old|red", "red", "big"]
    rows = [f"{n or ''},{'abc'[n % 3]},2020-01-{n % 28 + 1:02},{9 * n + n % 3}.5,{tags[n % 4]}" for n in range(48)]
    Path("mixed.csv").write_text("\n".join(["size,kind,day,price,tags", *rows]) + "\n")

    Path("pairs").mkdir()
    for number, image in enumerate(images[::5]):
        Image.fromarray(image).save(f"pairs/image{number}.png")
        Image.fromarray((image // 100 * 100).astype(np.uint8)).save(f"pairs/mask{number}.png")
    rows = [f"pairs/image{n}.png,pairs/mask{n}.png,{'ab'[n % 2]}" for n in range(len(images[::5]))]
    Path("pairs.csv").write_text("\n".join(["image,mask,label", *rows]) + "\n")


def train(name):
    after_step = TaskModule.on_train_batch_end

    def stop(module, *arguments):
        if module.global_step == STOPPED_AT:
            signal.raise_signal(signal.SIGTERM)

    TaskModule.on_train_batch_end = stop if name == "stopped" else after_step
    if name == "hub":
        write_hub_model("vit", "encoder")
    if name == "faces":
        Path("models").mkdir()
        write_detector("models/yunet.onnx")
        write_tiny_net("models/net.onnx")
    sys.argv = ["ladle", "train", *RUNS[name].split(), *SHARED.split(), f"run.dir={name}"]  # The run records it.
    assert main() in (0, 128 + signal.SIGTERM)
    for source in ("encoder", "models"):
        shutil.rmtree(source, ignore_errors=True)
    TaskModule.on_train_batch_end = after_step

    shutil.rmtree(f"{name}/media", ignore_errors=True)
    for file in ("report.html", ".lock", "checkpoints/best.ckpt"):
        Path(name, file).unlink(missing_ok=True)
    if name == "faces":  # Its checkpoint has the net's absolute path.
        saved = read_checkpoint(last := Path(name, "checkpoints", "last.ckpt"))
        saved["hyper_parameters"]["net"]["path"] = "models/net.onnx"
        write_checkpoint(saved, last)
    for file in (*Path(name).rglob("config.yaml"), *Path(name).rglob("run.json")):
        text = file.read_text(encoding="utf-8")
        for parent in {"classifier", "autoencoder"} - {name}:  # A run has to resume without the runs that it built on.
            text = text.replace(str(Path(parent).absolute()), f"/gone/{parent}")
        file.write_text(text.replace(f"{Path.cwd()}{os.sep}", ""), encoding="utf-8")


def answers(name):
    data = next(word for word in RUNS[name].split() if word.startswith("data.path=")).partition("=")[2]
    found = {"data": data}
    if name != "stopped":
        model = ladle.load(name, trust_code=True)
        found |= {verb: answer().tolist() for verb, answer in recorded_verbs(model, data).items()}
    if name == "folds":  # Its training cannot be extended.
        return found
    with tempfile.TemporaryDirectory() as scratch:
        run = shutil.copytree(name, Path(scratch, name))
        assert main(["resume", str(run), "trainer.max_steps=22", "--trust-code"]) == 0
        with (run / "metrics.csv").open() as file:
            *_, last = csv.DictReader(file)
    return found | {"resumed": {key: float(value) for key, value in last.items() if key.endswith("loss") and value}}


if __name__ == "__main__":
    folder = Path(__file__).resolve().parents[1] / "tests" / "formats" / str(FORMAT)
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    write_data()
    for name in RUNS:
        if not Path(name).exists():
            train(name)
        if not (file := Path(f"{name}.answers.json")).exists():
            file.write_text(json.dumps(answers(name)) + "\n")
