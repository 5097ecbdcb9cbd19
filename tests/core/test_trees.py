from pathlib import Path

import lightgbm
import numpy as np
import pytest
import torch

import ladle
from ladle.learners.boosting import forest
from ladle.learners.problem import Objective
from ladle.nets.trees import MOST_DEPTH, Forest
from tests.support import cli, exported, refusal, results, write_table


def write_steps(count=600):
    """Each label jumps where a column passes a value, or where two do at once."""
    random = np.random.default_rng(0)
    a, b, town = random.uniform(-1, 1, count), random.uniform(-1, 1, count), random.choice(["Ely", "Rye"], count)
    tags = [
        ",".join(name for name, has in (("wide", x > 0), ("tall", y > 0.3), ("any", True)) if has)
        for x, y in zip(a, b, strict=True)
    ]
    labels = {"pair": np.where((a > 0) ^ (b > 0), "yes", "no"), "kind": np.where(a > 0.3, "high", town), "tags": tags}
    numbers = {"size": 100 + 10 * (a > 0) + b, "price": np.exp(4 * (a > 0.7) + b).round(2)}
    write_table("steps.csv", a=a.round(3), b=b.round(3), town=town, **labels, **numbers)
    return "data.path=steps.csv", "data.input=[a,b,town]", "net=trees", "run.dir=run"


def test_a_forest_answers_as_lightgbm_does():
    random = np.random.default_rng(0)
    inputs = (1 + random.integers(40, size=(500, 4)) * 2.0**-23).astype(np.float32)  # Neighbours in float32.
    labels = (inputs[:, 0] > inputs[:, 1]) * 1 + (inputs[:, 2] > inputs[:, 3])
    settings = {"objective": "multiclass", "num_class": 3, "max_depth": MOST_DEPTH, "verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(inputs, labels), 20)
    (net := Forest(3)).load_state_dict(
        forest([(Objective({}, labels, labels, [0, 1, 2], abs), [booster])], torch.ones(3))
    )
    np.testing.assert_allclose(net(torch.from_numpy(inputs)), 1 + booster.predict(inputs, raw_score=True), atol=1e-5)


@pytest.mark.parametrize(
    ("recipe", "label", "score"),
    [
        ("classifier", "pair", "accuracy"),
        ("classifier", "kind", "accuracy"),
        ("classifier", "tags", "map"),
        ("regressor", "size", "r2"),
        ("regressor", "[size,price]", "r2"),
    ],
)
def test_trees_learn_every_kind_of_label_and_serve_the_verbs(recipe, label, score):
    cli("train", f"recipe={recipe}", f"data.label={label}", *write_steps())
    assert results("run")["test"][score] > 0.9
    assert cli("eval", "run", "steps.csv").json == results("run")["test"]
    assert ladle.load("run").embed("steps.csv").shape == (600, 4)
    assert cli("predict", "run", "steps.csv", "--unfamiliar").out.count("\n") == 601
    assert {file.suffix for file in Path("run/model").iterdir()} == {".json", ".md", ".safetensors"}
    if recipe == "regressor":
        assert 0.75 < results("run")["test"]["coverage"] <= 1


def test_bags_are_averaged_and_rounds_are_kept():
    cli("train", "recipe=regressor", "data.label=size", *write_steps(), "net.bags=3", "net.rounds=80")
    assert len(ladle.load("run").net.head.roots) == 240
    assert results("run")["test"]["r2"] > 0.9


@pytest.mark.parametrize("key", ["optim.lr=0.1", "trainer.max_epochs=3", "optim=lbfgs", "net.leaf_items=1"])
def test_keys_that_trees_cannot_take_are_refused(key):
    assert key.partition("=")[0] in refusal("train", "recipe=classifier", "data.label=pair", *write_steps(), key)


@pytest.mark.slow
def test_trees_export():
    cli("train", "recipe=regressor", "data.label=price", *write_steps())
    model = ladle.load("run")
    found = exported("run")[0](input=model.codec.decode_all(model.collect("steps.csv").items)[0])
    np.testing.assert_allclose(found["high"][:, 0], model.predict("steps.csv").high, rtol=1e-4)


def test_an_audit_does_not_doubt_labels_that_only_trees_can_explain():
    cli("train", "recipe=classifier", "data.label=pair", *write_steps())
    assert (ladle.load("run").audit().score > 0).mean() < 0.05
