import json
import shutil
import signal
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from safetensors.torch import load_file, save_file

import ladle
from ladle.config.overrides import parse
from ladle.config.recipes import find_recipe
from ladle.config.request import Request
from ladle.learners.linear import LinearLearner
from ladle.learners.trees import TreesLearner
from ladle.runs.selection import candidates_for
from ladle.settings import CONF
from tests.support import blobs, cli, ended, exported, refusal, results, spawn, table, write_classes, write_table

ENGLISH = ["what is the fee for this", "my card has not come"]


def configs(data, *overrides, recipe="classifier"):
    found, _ = candidates_for(Request.of(parse([f"recipe={recipe}", *overrides])), data)
    return {one.name.rpartition("/")[2]: one.config for one in found if not one.is_spare}


def candidates(data, *overrides, recipe="classifier"):
    """The names of several, or the net of the only one."""
    first, *others = (found := configs(data, *overrides, recipe=recipe)).values()
    return list(found) if others else first["net"]["name"]


def images(count, side, channels=3):
    return np.zeros((count, side, side, channels), np.uint8), np.arange(count) % 2


def test_the_data_decides_what_is_worth_trying():
    def rivals(data):
        *names, last = candidates(data)
        assert last == "baseline"
        return names

    assert rivals(images(10, 100)) == ["dinov2", "timm"]
    assert rivals(images(10, 32)) == ["small_conv", "resnet_112", "dinov2_112"]
    assert rivals(images(10, 16)) == rivals(images(20_000, 28, 1)) == ["small_conv"]
    assert rivals(images(20_000, 8)) == ["wide_conv"]
    assert rivals((ENGLISH, [0, 1])) == ["minilm", "e5"]
    for texts in (["好吃 送得也快", "太慢了"], ["la carte est arrivée", "die Karte ist in der Post"]):
        assert rivals((texts, [0, 1])) == ["multilingual", "minilm", "e5"]
    noise, labels = np.random.default_rng(0).normal(size=(100, 30)), np.arange(100) % 2
    assert rivals((noise, labels)) == ["mlp", "trees"]
    assert rivals((noise.cumsum(axis=1), labels)) == ["mlp", "rocket", "trees"]
    assert rivals((noise.reshape(100, 15, 2), labels)) == ["rocket"]
    assert candidates(images(10, 100)[0], recipe="metric") == "resnet18.a1_in1k"


@pytest.mark.parametrize(
    ("data", "override", "net"),
    [
        (images(10, 100), "net.frozen=false", "facebook/dinov2-small"),
        (images(10, 100), "net=timm", "resnet18.a1_in1k"),
        (images(10, 100), "candidate=supervised/timm", "resnet18.a1_in1k"),
        (images(10, 100), "net.name=convnext_tiny", "convnext_tiny"),
        (images(10, 100), "net=hub", "facebook/dinov2-small"),
        (images(10, 100), "net.name=google/vit-base-patch16-224", "google/vit-base-patch16-224"),
        (images(10, 32), "net.width=8", "small_conv"),
        (images(10, 32), "optim.momentum=0.8", "small_conv"),
        ((ENGLISH, [0, 1]), "net.frozen=false", "sentence-transformers/all-MiniLM-L6-v2"),
    ],
)
def test_an_override_that_belongs_to_a_net_gets_that_net(data, override, net):
    assert candidates(data, override) == net


@pytest.mark.parametrize("override", ["optim.lr=0.001", "augment=strong", "trainer.max_epochs=2", "data.batch_size=8"])
def test_an_override_changes_only_what_it_names(override):
    usual, (changed,) = configs(images(10, 100))["dinov2"], configs(images(10, 100), override).values()
    assert (changed["net"], changed["data"]["size"]) == (usual["net"], usual["data"]["size"])
    assert (usual["optim"]["name"], changed["optim"]["name"]) == ("lbfgs", "adamw")
    assert changed["data"]["cache_features"] == (override != "augment=strong")


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (["recipe=classifier", "net.two_stages=false"], "Add net=timm"),
        (["recipe=classifier", "optim=lbfgs", "trainer.max_epochs=3"], "optim=adamw"),
        (["recipe=anomaly", "schedule=linear"], "no effect"),
        (["recipe=anomaly", "optim.lr=0.1"], "no effect"),
        (["recipe=anomaly", "trainer.max_epochs=2"], "no effect"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(words, cure):
    np.savez("photos.npz", *images(10, 100))
    assert cure in refusal("train", *words, "data.path=photos.npz")


def test_the_config_that_is_shown_is_the_one_that_will_run():
    def shown(*words):
        return yaml.safe_load(cli("train", "recipe=classifier", *words, "--cfg", "job").out)

    np.savez("photos.npz", *images(10, 100))
    assert shown("data.path=not there")["net"] == shown("data.path=photos.npz")["net"] == {"name": "auto"}
    assert shown("data.path=photos.npz")["candidates"] == [
        "supervised/dinov2",
        "supervised/timm",
        "supervised/baseline",
    ]
    assert shown("data.path=photos.npz", "optim.lr=0.5")["net"]["name"] == "facebook/dinov2-small"


@pytest.mark.parametrize("recipe", ["classifier", "anomaly"])
def test_a_run_with_no_gradient_step_does_not_import_lightning(recipe, colours, hub_model):
    words = ["train", f"recipe={recipe}", f"data.path={colours}", f"net.name={hub_model('vit')}", "run.dir=run"]
    words += ["data.good=red"] * (recipe == "anomaly")
    check = f"import sys, ladle.cli.main as cli; print(cli.main({words}), 'pytorch_lightning' in sys.modules)"
    assert ended(spawn(sys.executable, "-c", check)).out.splitlines()[-1] == "0 False"
    assert results("run")["steps"] == 0
    assert not Path("run/metrics.csv").exists()


def test_with_no_network_text_trains_from_scratch_and_says_why(texts):
    outcome = cli("train", "recipe=classifier", f"data.path={texts}", "run.dir=run", "trainer.max_steps=2")
    assert "Going on with supervised/text_conv. Cannot fetch intfloat/e5-small-v2" in outcome.err
    assert ladle.load("run").card.net["name"] == "text_conv"


@pytest.fixture
def rivals(hub_model):
    """A recipe whose candidates are an encoder that sees nothing, and one that sees."""
    blind = Path(shutil.copytree(hub_model("resnet"), "blind"))
    weights = load_file(blind / "model.safetensors")
    save_file({name: 0 * value for name, value in weights.items()}, blind / "model.safetensors")
    shutil.copytree(hub_model("vit"), "seeing")
    write_classes(Path("photos"), {"red": 15, "green": 15, "blue": 15}, size=(70, 70))

    def command(*order, task="classifier"):
        recipe = yaml.safe_load(find_recipe(task)[1].read_text())
        usual = yaml.safe_load((CONF / "candidate" / next(iter(recipe["candidates"]))).with_suffix(".yaml").read_text())
        usual |= {"data": {}, "defaults": ["override /net: hub", *["override /optim: lbfgs"] * (task == "classifier")]}
        usual["defaults"] = list(map(yaml.safe_load, usual["defaults"]))
        recipe["candidates"] = {name: usual | {"net": {"name": name}} for name in order}
        recipe["trainer"] = {"max_steps": 3}
        Path("mine.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
        return "train", "recipe=mine.yaml", "data.path=photos", "callbacks=minimal", "data.test_fraction=0.15"

    return command


def test_the_trial_picks_by_evidence_and_says_so(rivals):
    outcome = cli(*rivals("blind", "seeing"), "run.dir=second")
    choice = results("second")["choice"]
    assert choice["scores"]["blind"] < 0.5 < choice["scores"]["seeing"]
    assert choice["items"] == 45 - results("second")["counts"]["test"]
    assert "The recipe picked seeing." in outcome.out
    assert [row["name"] for row in results("second")["leaderboard"]] == ["seeing", "blind"]
    assert "to predict an item" in outcome.out
    assert "to predict an item" in Path("second/report.html").read_text()
    assert ladle.load("second").card.net["name"] == "seeing"

    cli(*rivals("seeing", "blind"), "run.dir=first")
    assert results("first")["choice"]["scores"] == choice["scores"], "The order gives no candidate a head start."
    assert table("first/splits.csv") == table("second/splits.csv")


def test_the_metric_task_has_a_trial_too(rivals, people):
    for file in people.glob("*/*.png"):
        (Path("people") / file.parent.name).mkdir(parents=True, exist_ok=True)
        Image.open(file).resize((70, 70)).save(Path("people") / file.parent.name / file.name)
    cli(*rivals("blind", "seeing", task="metric"), "data.path=people", "run.dir=run")
    assert results("run")["choice"]["picked"] == "seeing"


@pytest.mark.slow
def test_a_resume_does_not_choose_again(rivals, monkeypatch):
    command = *rivals("blind", "seeing"), "run.resume=auto"
    cli(*command, "run.dir=whole")
    with monkeypatch.context() as patch:
        patch.setattr(LinearLearner, "fit", lambda *_: signal.raise_signal(signal.SIGTERM))
        cli(*command, "run.dir=broken", code=143)
    assert json.loads(Path("broken/run.json").read_text())["choice"]["picked"] == "seeing"
    for folder in ("blind", "seeing"):
        shutil.rmtree(folder)
    assert "Trying" not in cli(*command, "run.dir=broken").err
    assert len({Path(run, "model/weights.safetensors").read_bytes() for run in ("whole", "broken")}) == 1


@pytest.mark.slow
@pytest.mark.usefixtures("online")
def test_the_general_recipe_understands_words_that_it_was_not_trained_on():
    words = {
        "animal": ["dog", "cat", "horse", "sheep", "tiger", "rabbit", "monkey", "wolf"],
        "vehicle": ["car", "truck", "bus", "train", "boat", "bicycle", "van", "tractor"],
    }
    rows = [(f"the {word} and the {other}", label) for label, own in words.items() for word, other in pairwise(own)]
    write_table("things.csv", text=[text for text, _ in rows], label=[label for _, label in rows])
    run = ladle.train("classifier", "things.csv")
    assert run.results["choice"]["picked"] in ("supervised/minilm", "supervised/e5")
    assert run.model.predict(["a zebra", "my motorcycle"]).label.tolist() == ["animal", "vehicle"]


@pytest.mark.parametrize("key", ["init.path", "teacher.path"])
def test_a_run_that_builds_on_an_encoder_gets_that_encoder(key, texts, hub_model):
    command = "train", "recipe=classifier", f"data.path={texts}", "trainer.max_steps=2", "callbacks=minimal"
    cli(*command, f"net.name={hub_model('bert')}", "run.dir=parent")
    cli(*command, f"{key}=parent", "run.dir=child")
    assert ladle.load("child").card.net == ladle.load("parent").card.net
    assert "read text in different ways" in refusal(*command, "teacher.path=parent", "net=text_conv")


def test_a_rival_that_cannot_read_the_data_is_passed_over(rivals, hub_model):
    shutil.rmtree("seeing")
    shutil.copytree(hub_model("bert"), "seeing")
    assert "Going on without seeing" in cli(*rivals("blind", "seeing"), "run.dir=run").err


@pytest.mark.slow
def test_a_sweep_selects_once_and_names_its_group(rivals, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    said = cli(*rivals("blind", "seeing"), "-m", "seed=0,1", "logger=wandb", "run.dir=sweep").err
    assert said.count("The best is") == 1
    assert [ladle.load(f"sweep/{job}").card.net["name"] for job in (0, 1)] == ["seeing"] * 2
    assert yaml.safe_load(Path("sweep/1/config.yaml").read_text())["logger"]["wandb"]["group"].endswith("/sweep")


def with_candidates(task, *names):
    recipe = yaml.safe_load(find_recipe(task)[1].read_text())
    recipe["candidates"] = {f"supervised/{name}": recipe["candidates"][f"supervised/{name}"] for name in names}
    recipe["candidates"]["supervised/trees"] = {"net": {"rate": 0.2, "leaves": 12}}  # They are quicker.
    Path("mine.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    return "mine.yaml"


def test_the_baseline_is_saved_when_it_wins(rivals):
    words = rivals("blind")
    recipe = yaml.safe_load(Path("mine.yaml").read_text())
    recipe["candidates"]["supervised/baseline"] = {}
    Path("mine.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    said = cli(*words, "run.dir=run").out
    assert "so the recipe picked the baseline" in said
    assert "does not beat" not in said
    assert (ladle.load("run").card.net["name"], results("run")["test"]["accuracy"]) == ("linear", 1)
    assert "has already finished" in cli(*words, "run.dir=run", "run.resume=auto").err


def with_twin(recipe):
    """Add a copy of the trees, which no sample can tell from them."""
    content = yaml.safe_load(Path(recipe).read_text())
    twin = {"defaults": [{"override /net": "trees"}, {"override /optim": "none"}], "candidate": {"suits": ["vectors"]}}
    content["candidates"]["twin"] = content["candidates"]["supervised/trees"] | twin
    Path(recipe).write_text(yaml.safe_dump(content, sort_keys=False))
    return recipe


def test_the_better_candidates_get_more_data_and_the_test_has_no_say():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (5000, 3)).round(3)
    labels, split = (
        np.where((x[:, 0] * x[:, 1] > 0) ^ (random.random(5000) < 0.1), "a", "b"),
        ["train"] * 4500 + ["test"] * 500,
    )
    for name, tested in (("right", labels[4500:]), ("wrong", labels[4500:][::-1])):
        write_table(f"{name}.csv", a=x[:, 0], b=x[:, 1], c=x[:, 2], label=[*labels[:4500], *tested], split=split)
        ladle.train(with_twin(with_candidates("classifier", "trees", "linear")), f"{name}.csv", [f"run.dir={name}"])
    items = {row["name"].rpartition("/")[2]: row["items"] for row in results("right")["leaderboard"]}
    assert items == {"trees": 4500, "twin": 4500, "linear": 2400}
    assert results("right")["choice"]["scores"] == results("wrong")["choice"]["scores"]
    assert len({Path(run, "model/weights.safetensors").read_bytes() for run in ("right", "wrong")}) == 1


def write_mixed(count=800):
    """The label has a part that a linear model finds with ease, and one that trees do."""
    x = np.random.default_rng(0).normal(size=(count, 12)).round(3)
    write_table(
        "mixed.csv",
        **{f"c{at}": own for at, own in enumerate(x.T)},
        y=x[:, 1:].sum(axis=1) + 5 * (np.abs(x[:, 0]) > 0.7),
    )
    return "train", f"recipe={with_candidates('regressor', 'trees', 'linear')}", "data.path=mixed.csv", "data.label=y"


def test_learners_that_err_differently_are_blended_and_the_blend_resumes(monkeypatch):
    words = *write_mixed(), "run.resume=auto"
    assert "picked a blend of" in cli(*words, "run.dir=whole").out
    scores = (choice := results("whole")["choice"])["scores"]
    assert choice["picked"] == "blend"
    assert scores["blend"] > max(scores["supervised/trees"], scores["supervised/linear"])
    assert cli("eval", "whole", "mixed.csv").json == results("whole")["test"]
    for net in ("trees", "linear"):
        cli(*words, f"net={net}", f"run.dir={net}")
    parts = [
        share * ladle.load(name).predict("mixed.csv").prediction for name, share in results("whole")["blend"].items()
    ]
    np.testing.assert_allclose(ladle.load("whole").predict("mixed.csv").prediction, sum(parts), atol=1e-3)

    with monkeypatch.context() as patch:
        patch.setattr(TreesLearner, "fit", lambda *_: signal.raise_signal(signal.SIGTERM))
        cli(*words, "run.dir=broken", code=143)
    assert "Trying" not in cli(*words, "run.dir=broken").err
    assert len({Path(run, "model/weights.safetensors").read_bytes() for run in ("whole", "broken")}) == 1


@pytest.mark.slow
def test_a_blend_with_a_net_exports():
    members = "members={net: {share: 2}, trees: {net: {name: trees}, share: 1}}"
    cli(*write_mixed(300), "recipe=regressor", members, "trainer.max_steps=20", "run.dir=run")
    model = ladle.load("run")
    found = exported("run")[0](input=model.codec.decode_all(model.collect("mixed.csv").items)[0])
    np.testing.assert_allclose(found["prediction"][:, 0], model.predict("mixed.csv").prediction, atol=1e-3)


def test_little_data_is_scored_out_of_fold_and_still_has_a_test():
    np.savez("few.npz", *blobs([30, 30], spread=2))
    run = ladle.train(with_candidates("classifier", "trees", "baseline"), "few.npz", ["run.dir=run"])
    assert run.results["folds"]["items"] == len(table("run/out_of_fold.csv")) == 60
    assert cli("eval", "run", "few.npz").json == run.results["test"] == run.results["cross_validation"]
    cli("report", "run")
    assert "Out of fold" in Path("run/report.html").read_text()
    assert "folds" not in ladle.train("mine.yaml", "few.npz", ["data.test_fraction=0.2"]).results


@pytest.mark.parametrize("defects", [12, 40])
def test_anomalies_select_only_where_there_are_defects_to_spare(defects, rivals):
    rivals("blind")
    recipe = yaml.safe_load(find_recipe("anomaly")[1].read_text())
    usual = {"defaults": [{"override /net": "hub"}], "candidate": {"suits": ["small images"]}}
    recipe["candidates"] = {name: usual | {"net": {"name": name}} for name in ("blind", "seeing")}
    Path("mine.yaml").write_text(yaml.safe_dump(recipe))
    run = ladle.train("mine.yaml", write_classes(Path("parts"), {"red": 40, "blue": defects}), ["data.good=red"])
    tested = sum(row["label"] == "blue" and row["split"] == "test" for row in table(run.dir / "splits.csv"))
    assert (run.model.card.net["name"], tested) == {12: ("blind", 12), 40: ("seeing", 27)}[defects]
