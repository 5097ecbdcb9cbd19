"""Rare marks are planted in the data of each task, and nothing that is meant to leave the machine may hold one."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import wandb
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

import ladle
from ladle.data import privacy
from tests.runs.commands import TASKS, training
from tests.support import cli, describe_people, reviews, table, write_people, write_table

PLACE, WORD, LETTER, NUMBERS = "qzplace", "qzword", "\u03de", (98765.25, -54321.5, 7654.125)
PNG = b"\x89PNG"


@pytest.fixture(autouse=True)
def _offline_wandb(tmp_path, monkeypatch):
    wandb.teardown()  # Or it would keep the mode of an earlier test.
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path / "staged"))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")


def contents(folder):
    return b"".join(file.read_bytes() for file in Path(folder).rglob("*") if file.is_file())


def sent():
    assert list(Path("run/wandb").rglob("*.wandb"))
    return contents("run/wandb") + contents("staged")


def arrays(folder):
    """Return every array of numbers in a model folder and in any export there."""
    found = [one for file in Path(folder).rglob("*.safetensors") for one in load_file(file).values()]
    graphs = [onnx.load(file).graph for file in Path(folder).glob("*.onnx")]
    found += [onnx.numpy_helper.to_array(one) for graph in graphs for one in graph.initializer]
    numbers = []
    json.loads(Path(folder, "model.json").read_text(), parse_float=lambda text: numbers.append(float(text)))
    return [*found, np.array(numbers)]


def marked_table():
    random = np.random.default_rng(0)
    values = random.normal(size=(120, 5)).round(4)
    values[[3, 20, 41, 77], 0], values[[5, 33, 90], 1], values[[8, 50, 99], 2] = NUMBERS
    kinds = [WORD if row % 30 == 7 else "abc"[row % 3] for row in range(120)]
    label = np.where(values[:, 1] > 0, "up", "down")
    return write_table(
        f"{PLACE}/rows.csv",
        a=values[:, 0],
        b=values[:, 1],
        c=values[:, 3],
        d=values[:, 4],
        kind=kinds,
        y=values[:, 2],
        label=label,
    )


def marked_texts():
    texts, labels = reviews(120)
    texts = [f"{text} {WORD} {LETTER * 6}" if row % 30 == 7 else text for row, text in enumerate(texts)]
    return write_table(f"{PLACE}/texts.csv", review=texts, label=labels)


def command(case, hub_model):
    Path(PLACE).mkdir()
    if case in (*TASKS, "anomaly"):
        people = write_people(Path(PLACE, "people").absolute(), 18, 6)
        for file in list(people.glob("*/*.png")):
            file.rename(file.with_stem(WORD + file.stem))
        return training(case, describe_people(people), "run")
    kind, recipe, *overrides = case.split()
    if "net=hub" in overrides:
        overrides.append(f"net.name={shutil.copytree(hub_model('bert'), Path(PLACE, 'bert').absolute())}")
    data = marked_table() if kind == "table" else marked_texts()
    return "train", f"recipe={recipe}", f"data.path={data.absolute()}", "trainer.max_steps=9", "run.dir=run", *overrides


CASES = [
    "table anomaly data.label=none data.input=[a,b,c,d,kind,y]",
    "table regressor data.label=y data.input=[a,b,c,d,kind]",
    "text classifier net=text_conv",
    "classifier",
]
SLOW = ["table classifier", "table autoencoder", "table gan", "text classifier net=hub net.ngrams=true"]
SLOW += ["text anomaly data.label=none net=hub", "anomaly", *(task for task in TASKS if task != "classifier")]


@pytest.mark.parametrize("case", [*CASES, *(pytest.param(case, marks=pytest.mark.slow) for case in SLOW)])
def test_no_mark_leaves_the_machine(case, hub_model, tmp_path):
    cli(*command(case, hub_model), "logger=wandb")
    model = ladle.load(shutil.copytree("run/model", "handed"))
    if case not in CASES[2:]:
        model.export("handed/model.onnx")
    assert not Path("handed/seen.npz").exists()
    assert f"Ladle {model.task} model" in Path("handed/README.md").read_text()
    for mark in (PLACE, str(tmp_path), WORD):
        assert mark.encode() not in contents("handed")
    assert LETTER not in Path("handed/model.json").read_text()
    assert WORD.encode() in contents(PLACE) + contents("run")
    assert WORD.encode() not in sent()
    assert (PNG in sent()) == (case in ("gan", "autoencoder"))  # Those make samples.
    stored = [one for one in arrays("handed") if one.dtype.kind == "f"]
    assert not any(np.isin(np.float32(NUMBERS), one.astype(np.float32)).any() for one in stored)
    if case.startswith(("table", "text")):
        features = torch.from_numpy(model.embed(next(Path(PLACE).glob("*.csv")))).double()
        features = features[torch.cdist(features, features).lt(1e-4).sum(dim=1) < privacy.LEAST_ITEMS]
        for rows in (one for one in stored if one.ndim == 2 and one.shape[1] == features.shape[1] > 3):
            cosines = torch.cosine_similarity(features[:, None], torch.tensor(rows).double(), dim=2)
            assert not (cosines > 1 - 1e-7).any()


def test_wandb_gets_the_items_when_asked(hub_model):
    cli(*command("classifier", hub_model), "logger=wandb", "logger.wandb.items=true")
    assert WORD.encode() in sent()
    assert PNG in sent()


def test_a_word_that_few_texts_have_gets_no_weight(hub_model):
    texts = [f"the food was {'great' if row % 2 else 'awful'} {row}" + " 外卖" * (row < 4) for row in range(80)]
    write_table("texts.csv", review=texts, label=["bad", "good"] * 40)
    cli(
        "train",
        "recipe=classifier",
        "data.path=texts.csv",
        "net=hub",
        f"net.name={hub_model('bert')}",
        "net.ngrams=true",
        "run.dir=run",
    )
    assert any(row["split"] == "train" for row in table("run/splits.csv")[:4])
    vocabulary = json.loads(Path("run/model/tokenizer.json").read_text())["model"]["vocab"]
    weights = {
        key.rpartition(".")[2]: one
        for key, one in load_file("run/model/weights.safetensors").items()
        if len(one.shape) and len(one) > 1000
    }
    for one in (weights["idf"], weights["head"]):
        assert one[vocabulary["great"]].any()
        assert not one[vocabulary["外卖"]].any()


@given(st.integers(1, 60), st.integers(0, 1000))
def test_each_mean_comes_from_five_points_or_from_all(count, seed):
    places = 100 * np.random.default_rng(seed).normal(size=(count, 2))
    shares = privacy.cluster_means(np.hstack([places, np.eye(count)]))[:, 2:]
    assert ((shares > 0).sum(axis=1) >= min(count, 5)).all()
    assert ((shares > 0).sum(axis=0) == 1).all()
    assert np.unique(privacy.pooled(places[:, 0]), return_counts=True)[1].min() >= min(count, 5)


def test_no_mean_lies_between_two_kinds(monkeypatch):
    points = np.random.default_rng(0).normal(size=(46, 3)) + 50 * (np.arange(46) % 2)[:, None]
    for block in (4096, 30):
        monkeypatch.setattr(privacy, "BLOCK", block)
        assert (np.abs(privacy.cluster_means(points) - 25) > 20).all()
