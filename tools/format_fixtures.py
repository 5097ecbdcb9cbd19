"""Write a tiny run of each kind into tests/formats/FORMAT, with what it answers and how its training goes on.

Run it with the code of a release, as `python -m tools.format_fixtures`. Runs that are already there stay as they are.
"""

import contextlib
import itertools
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
from PIL import Image

import ladle
from ladle.checkpoints import read_checkpoint, write_checkpoint
from ladle.cli.main import main
from ladle.core.module import TaskModule
from ladle.files import FORMAT
from ladle.tasks.anomaly.learner import Memories
from tests.hub_models import write_hub_model
from tests.stand_in_faces import write_album, write_detector, write_tiny_net
from tests.support import recorded_verbs, results, table, write_masks

CLASSIFIER = "recipe=classifier data.path=data.npz net=small_conv net.width=2"
TABLE = "recipe=classifier data.path=table.csv net=tabm net.width=4"
MIXED = "data.path=mixed.csv data.input=size,kind,day"
PLAN = f"{CLASSIFIER} members={{conv:{{}},late:{{start_epoch:1,net:{{name:mlp,width:4}}}}}}"
MEMORY = "recipe=anomaly data.path=data.npz data.label=none net=small_conv net.width=2 data.size=8 data.batch_size=4"
HALVES = "net.width=2 net.hidden=4 net.code_size=2"
BY_DESCENT = {
    "classifier": CLASSIFIER,
    "metric": "recipe=metric data.path=data.npz net=small_conv net.width=2 net.embedding_size=4",
    "autoencoder": f"recipe=autoencoder data.path=data.npz {HALVES} net.variational=true",
    "gan": f"recipe=gan data.path=data.npz {HALVES}",
    "table": TABLE,
    "text": "recipe=classifier data.path=texts.csv net=text_conv net.size=4 net.width=4 net.ngrams=0",
    "sound": "recipe=classifier data.path=sounds net=small_conv net.width=1 net.depth=1",
    "timm": "recipe=classifier data.path=data.npz net=timm net.name=test_efficientnet net.pretrained=false "
    "data.size=32 optim=adamw",
    "masks": "recipe=autoencoder/image_to_image data.path=pairs.csv data.input=image data.target=mask net.width=2",
    "images": "recipe=autoencoder/image_to_image data.path=pairs.csv data.input=mask data.target=image net.width=2",
    "segmenter": "recipe=segmenter data.path=squares net=unet net.width=2",
    "pipeline": "recipe=gan data.path=data.npz data.encoder=autoencoder net.width=4 net.code_size=2",
    "plan": PLAN,
    "student": f"{CLASSIFIER} teacher.path=classifier init.path=classifier",
    "own_net": "recipe=classifier data.path=table.csv net._target_=own.Net losses.scaled._target_=own.ScaledLoss",
    "own_halves": "recipe=autoencoder data.path=table.csv net._target_=own.Tied net.code_size=2",
    "fork": "recipe=forked/recipe.yaml data.path=data.npz net=small_conv net.width=2",
    "regressor": f"recipe=regressor {MIXED} data.label=price data.time=none net=mlp net.width=4",
    "tags": f"recipe=classifier {MIXED} data.label=tags data.time=none net=tabm net.width=4",
    "projected": "recipe=gan data.path=data.npz net=projected net.width=2 net.code_size=2 net.critic=null "
    "net.critic_width=2 task.judge=null trainer.precision=32",
    "translation": "recipe=translation data.path=data.npz data.filter.classes=[0,1] net.width=2 net.critic=null "
    "net.critic_width=2 task.judge=null trainer.precision=32",
    "faces": "recipe=metric/faces data.path=album data.detector=models/yunet.onnx net.path=models/net.onnx "
    "net.preprocessing=sface net.embedding_size=4",
    "folds": f"{TABLE} data.folds=2",
    "blend": f"recipe=regressor {MIXED} data.label=price data.time=none net=mlp net.width=4 "
    "members={net:{share:2},trees:{net:{name:trees},share:1}}",
    "stopped": f"{CLASSIFIER} data.batch_size=8 callbacks.scalars.every=3steps",
    "stopped_members": f"{PLAN} data.batch_size=8",
    "stopped_folds": "recipe=classifier data.path=texts.csv net=text_conv net.size=4 net.width=4 net.ngrams=0 "
    "data.folds=2",
}
OTHERS = {
    "anomaly": MEMORY,
    "hub": "recipe=classifier data.path=data.npz net=hub net.name=./models/vit",
    "int8": "recipe=classifier data.path=data.npz net=hub net.name=./models/vit net.int8=true",
    "named": "recipe=classifier data.path=photos data.classes=[great,awful] net.name=./models/siglip",
    "trees": "recipe=classifier data.path=table.csv net=trees",
    "rocket": "recipe=classifier data.path=series.npz net=rocket",
    "joint": "recipe=regressor data.path=homes.csv data.label=price net=joint net.image.name=./models/vit "
    "net.text.name=./models/bert",
    "history": f"recipe=regressor {MIXED} data.label=price data.time=day net=linear",
    "race": f"recipe=regressor {MIXED} data.label=price data.time=none data.test_fraction=0.2",
    "lightning": "recipe=lightning model._target_=own.Module trainer.max_steps=20",
    "stopped_memory": MEMORY,
}
STEPS = "trainer.max_steps=20 trainer.val_every=20steps callbacks=minimal callbacks.checkpoint.keep=0"
RUNS = {name: f"{words} {STEPS}" for name, words in BY_DESCENT.items()} | OTHERS
FIXED = (*OTHERS.keys() - {"lightning"}, "folds", "blend")  # Their training cannot be extended.
STOPPED_AT = 7
OWN_CODE = '''"""The code that the runs `own_net`, `own_halves` and `lightning` name."""

import pytorch_lightning as pl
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


class Module(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Linear(3, 1)

    def training_step(self, batch):
        self.log("loss", loss := (self.net(batch) - batch.sum(dim=1, keepdim=True)).square().mean())
        return loss

    def train_dataloader(self):
        return torch.utils.data.DataLoader(torch.arange(48.0).view(16, 3).sin(), batch_size=2, shuffle=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)
'''


def write_data():
    random, labels = np.random.default_rng(0), np.repeat(np.arange(8), 6)
    images = (random.integers(0, 200, (8, 8, 8))[labels] + random.integers(0, 50, (48, 8, 8))).astype(np.uint8)
    np.savez_compressed("data.npz", x=images, y=labels)
    write_album(Path("album"), range(32), 2)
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

    np.savez_compressed("series.npz", x=random.normal(size=(24, 12)).cumsum(axis=1).round(2), y=np.arange(24) % 2)
    write_masks(Path("squares"), 12)
    Path("photos").mkdir()
    for number, image in enumerate(images[:24]):
        Image.fromarray(image).save(f"photos/{number}.png")
    rows = [f"photos/{n}.png,{' '.join(random.choice(words, 7))},{n % 4},{n % 4 + n / 9:.2f}" for n in range(24)]
    Path("homes.csv").write_text("\n".join(["photo,review,rooms,price", *rows]) + "\n", encoding="utf-8")


@contextlib.contextmanager
def sources():
    """Write what runs start from. It is removed afterwards, since a run has to do without it."""
    Path("models").mkdir()
    write_detector("models/yunet.onnx")
    write_tiny_net("models/net.onnx")
    for name in ("vit", "bert", "siglip"):
        write_hub_model(name, Path("models", name))
    assert main(["fork", "classifier", "forked"]) == 0
    try:
        yield
    finally:
        for source in ("models", "forked"):
            shutil.rmtree(source)


def train(name):
    steps = itertools.count(1)

    def stopping(original):
        def step(*arguments):
            original(*arguments)
            if name.startswith("stopped") and next(steps) == STOPPED_AT:
                signal.raise_signal(signal.SIGTERM)

        return step

    sys.argv = ["ladle", "train", *RUNS[name].split(), f"run.dir={name}"]  # The run records it.
    with (
        patch.object(TaskModule, "on_train_batch_end", stopping(TaskModule.on_train_batch_end)),
        patch.object(Memories, "remember", stopping(Memories.remember)),
    ):
        assert main() == (128 + signal.SIGTERM if name.startswith("stopped") else 0)


def strip(name):
    """Remove what is only to look at, and this machine's paths."""
    for folder in [*Path(name).rglob("media"), *Path(name).rglob("__pycache__")]:
        shutil.rmtree(folder)
    for file in (one for pattern in ("report.html", ".lock", "best.ckpt") for one in [*Path(name).rglob(pattern)]):
        file.unlink()

    def portable(value):
        if isinstance(value, dict):
            return {key: portable(one) for key, one in value.items()}
        if not isinstance(value, str):
            return value
        for parent in {"classifier", "autoencoder"} - {name}:  # A run has to resume without the runs that it built on.
            value = value.replace(str(Path(parent).absolute()), f"/gone/{parent}")
        return value.replace(f"{Path.cwd()}{os.sep}", "")

    for file in Path(name).rglob("*.ckpt"):
        if os.fsencode(Path.cwd()) in file.read_bytes():
            saved = read_checkpoint(file)
            write_checkpoint(saved | {"hyper_parameters": portable(saved["hyper_parameters"])}, file)
    for file in (*Path(name).rglob("config.yaml"), *Path(name).rglob("run.json"), *Path(name).glob("to_label.csv")):
        file.write_text(portable(file.read_text(encoding="utf-8")), encoding="utf-8")


def answers(name):
    words = dict(word.split("=", 1) for word in RUNS[name].split())
    found = {"data": (data := words.get("data.path"))}
    if Path(name, "model").exists():
        model = ladle.load(name, trust_code=True)
        found |= {verb: answer().tolist() for verb, answer in recorded_verbs(model, data).items()}
    with tempfile.TemporaryDirectory() as scratch:
        run = shutil.copytree(name, Path(scratch, name))
        if name.startswith("stopped_"):
            assert main(["resume", str(run)]) == 0
            found["finished"] = {"val": results(run)["val"]}
        elif name not in FIXED:
            assert main(["resume", str(run), "trainer.max_steps=22", "--trust-code"]) == 0
            last = table(run / "metrics.csv")[-1]
            found["resumed"] = {key: float(value) for key, value in last.items() if key.endswith("loss") and value}
    return found


if __name__ == "__main__":
    folder = Path(__file__).resolve().parents[1] / "tests" / "formats" / str(FORMAT)
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if not Path("own.py").exists():
        write_data()
    for name in RUNS:
        if not (file := Path(f"{name}.answers.json")).exists():
            shutil.rmtree(name, ignore_errors=True)
            with sources():
                train(name)
            strip(name)
            file.write_text(json.dumps(answers(name)) + "\n")
