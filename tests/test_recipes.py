import json
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from ladle.config.recipes import about, find_recipe, recipe_names
from tests.stand_in_faces import write_album
from tests.support import ROOT, cli, results


@pytest.mark.parametrize("name", [name for name in recipe_names() if name != "lightning"])
def test_every_recipe_runs_and_its_next_commands_work(name, people, sounds, texts, masks, face_models):
    data = {"spoken_digits": sounds, "text": texts, "image_to_image": masks}.get(name.partition("/")[2], people)
    data = masks if name == "segmenter" else data
    data = sounds if name == "regressor" else data  # Their folders are named by their pitch.
    data = write_album(Path("album"), range(3), 3) if "faces" in name else data
    assert find_recipe(name)[1].read_text(encoding="utf-8").startswith(f"# ladle train recipe={name}")
    tiny = ["data=files", f"data.path={data}", "trainer.max_steps=2", "run.dir=my run"]
    if "lfw" in name:
        tiny += ["data.pairs=null"]
    if "faces" in name:
        tiny += face_models
    if name == "anomaly":
        tiny += ["net=small_conv", "data.size=16", "data.good=[p00,p01,p02]"]
    if name == "translation":
        tiny += ["data.filter.classes=[p00,p01]"]
    if "finetune" in name:
        tiny += ["net.name=test_resnet", "net.pretrained=false"]
    if "distill" in name:
        cli("train", "recipe=classifier", *tiny[:-1], "run.dir=teacher")
        tiny += ["teacher.path=teacher"]
    commands = cli("train", f"recipe={name}", *tiny).out.partition("Next:\n")[2].splitlines()
    assert about(name).get("test", {}).keys() <= results("my run")["test"].keys()
    assert name in cli("recipes").out
    assert len(commands) >= 2
    for command in commands:
        words = shlex.split(command)[1:]
        assert len(set(words)) == len(words), "It compares an input with itself."
        cli(*words)


@pytest.mark.parametrize(
    ("name", "key", "change", "code"),
    [
        ("classifier/digits", "accuracy", 0, 0),
        ("classifier/digits", "accuracy", -0.05, 1),
        ("autoencoder/fashion_mnist", "mse", -0.001, 0),
        ("autoencoder/fashion_mnist", "mse", 0.001, 1),
    ],
)
def test_reproduce_fails_when_a_score_falls_short(name, key, change, code, monkeypatch):
    (run := Path("runs", name.replace("/", "-"), "0")).mkdir(parents=True)
    Path("fashion_mnist").mkdir()
    scores = {key: about(name)["test"][key] + change}
    (run / "results.json").write_text(json.dumps({"test": scores, "baseline": scores, "interval": {"score": key}}))
    (run / "seconds").write_text("1")
    monkeypatch.setattr(sys, "argv", ["reproduce.py", ".", name, "--seeds=1", "--runs=runs"])
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(ROOT / "benchmarks" / "reproduce.py"), run_name="__main__")
    assert ended.value.code == code
