import contextlib
import os
import pty
import re
import shlex
import subprocess
import sys
from pathlib import Path

import hydra
import pytest
import yaml
from PIL import Image

import ladle
from tests.support import LADLE, blobs, cli, ended, refusal, results, snapshot, spawn, table, write_classes


def config(*overrides):
    return yaml.safe_load(cli("train", *overrides, "--cfg", "job").out)


def test_the_run_folder(colour_run):
    files = {path.relative_to(colour_run).as_posix() for path in colour_run.rglob("[!.]*") if path.is_file()}
    assert {name for name in files if name.count("/") < 2} == {
        *(
            "config.yaml",
            "run.json",
            "splits.csv",
            "seen.npz",
            "model/README.md",
            "metrics.csv",
            "results.json",
            "report.html",
        ),
        *("media/inputs.png", "media/curves.png"),
        *(f"checkpoints/{name}.ckpt" for name in ("last", "best", "step-000030")),
        *("model/model.json", "model/weights.safetensors", "model/arrays.safetensors", "model/quick.onnx"),
    }
    assert results(colour_run)["counts"] == {"train": 45, "val": 6, "test": 9}
    assert Image.open(colour_run / "media" / "inputs.png").mode == "RGB"


def test_data_without_files_gets_an_example_to_try():
    command = (
        cli("train", "recipe=classifier/digits", "trainer.max_steps=2").out.partition("Next:\n")[2].splitlines()[0]
    )
    assert cli(*shlex.split(command)[1:]).rows[0]["label"].isdigit()


@pytest.mark.parametrize("name", ["my café 猫 (a,b) [x]=1 & 'y' #2", "2024_01", "1e3", "${HOME}"])
def test_odd_paths(name):
    write_classes(Path(name), {"red": 4, "blue": 4})
    cli("train", "recipe=classifier", f"data.path={name}", f"run.dir=out/{name}", "trainer.max_steps=1")
    cli("resume", f"out/{name}", "trainer.max_steps=2")
    assert results(f"out/{name}")["steps"] == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Name a recipe"),
        ("recipe=clasifier", "Did you mean 'classifier'"),
        ("recipe=classifier", "No data was given"),
        ("recipe=classifier data.path=nowhere", "no file or folder 'nowhere'"),
        ("recipe=classifier data.path=digits", "no file or folder 'digits'"),
        ("recipe=classifier data.path=empty", "holds no images"),
        ("recipe=classifier data.path=one", "only the class 'red'"),
        ("recipe=classifier data.path=one/red", "no labels"),
        ("recipe=classifier data.path=few", "too few items"),
        ("recipe=classifier photos", "not key=value"),
        ("recipe=classifier/digits trainer.max_epoch=3", "Did you mean 'trainer.max_epochs'"),
        ("recipe=classifier/digits lr=3", "Did you mean 'optim.lr'"),
        ("recipe=classifier/digits +optim.rl=3", "Unknown key 'optim.rl'"),
        ("recipe=classifier/digits optim=adam", "Did you mean 'adamw'"),
        ("recipe=classifier/digits optim.lr=fast", "optim.lr should be a valid number, not 'fast'"),
        ("recipe=classifier/digits optim.lr=-1", "optim.lr should be greater than 0"),
        ("recipe=classifier/digits optim.lr=1,2", "Add -m"),
        ("recipe=classifier/digits trainer.max_epochs=2.5", "trainer.max_epochs should be a valid integer"),
        ("recipe=classifier/digits data.batch_size=0", "data.batch_size should be greater than 0"),
        ("recipe=classifier/digits data.fit=squash", "'pad', 'stretch' or 'crop'"),
        ("recipe=classifier/digits data.val_fraction=0.9", "leave nothing to train on"),
        ("recipe=classifier/digits seed=one", "seed should be a valid integer"),
        ("recipe=classifier/digits task.monitor=acuracy", "Did you mean 'accuracy'"),
        ("recipe=classifier/digits task.monitor=roc_auc", "exactly two classes"),
        ("recipe=classifier/digits trainer.val_every=2minutes", "500steps or 2epochs"),
        ("recipe=classifier/digits optim.accumulate=65", "cannot be shared out in 65 parts"),
        ("recipe=classifier/digits run=x", "whole section"),
        ("recipe=classifier/digits run.resume=auto", "needs a run.dir"),
        ("recipe=classifier/digits --fast", "unrecognized arguments: --fast"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(words, message):
    Path("empty").mkdir()
    write_classes(Path("one"), {"red": 5})
    write_classes(Path("few"), {"red": 2, "blue": 2})
    assert message in refusal("train", *words.split())
    assert not Path("runs").exists()


def test_nothing_is_overwritten(colour_run):
    Path("mine/model").mkdir(parents=True)
    before = snapshot(colour_run)
    assert "already holds a run" in refusal("train", "recipe=classifier/digits", f"run.dir={colour_run}")
    assert "would overwrite model" in refusal("train", "recipe=classifier/digits", "run.dir=mine")
    assert snapshot(colour_run) == before


def test_either_length_replaces_the_recipes_and_the_schedule_follows(colours):
    assert config("recipe=classifier/digits", "trainer.max_steps=999")["trainer"]["max_epochs"] is None
    overrides = ["trainer.max_steps=4", "schedule=linear", "optim.lr=0.1"]
    history = table(ladle.train("classifier", colours, overrides).dir / "metrics.csv")
    assert [float(row["lr"]) for row in history] == pytest.approx([0.1, 0.075, 0.05, 0.025])


def test_choosing_an_option_drops_what_the_recipe_tuned_for_another():
    assert not any(config("recipe=classifier/digits", "augment=none")["augment"][key] for key in ("rotate", "shift"))
    assert config("recipe=classifier/digits", "net=mlp")["net"]["width"] == 256
    assert config("recipe=classifier/digits", "net=small_conv")["net"]["width"] == 32
    assert config("recipe=classifier/fashion_mnist", "data=mnist")["data"]["batch_size"] == 256


def test_hydras_flags():
    words = "train", "recipe=classifier/digits", "optim.lr=${augment.scale}", "--cfg", "job", "-p", "optim"
    assert yaml.safe_load(cli(*words).out)["lr"] == "${augment.scale}"
    assert yaml.safe_load(cli(*words, "--resolve").out)["lr"] == 0.1


def test_a_printed_recipe_is_a_recipe():
    Path("mine.yaml").write_text(cli("recipes", "classifier").out)
    assert config("recipe=mine.yaml", "data=digits") == config("recipe=classifier", "data=digits") | {"recipe": "mine"}


def test_training_inside_a_users_own_hydra_app():
    with hydra.initialize_config_dir(str(Path.cwd()), version_base="1.3"):
        assert ladle.train("classifier", blobs([5, 5]), ["trainer.max_steps=1"]).results["steps"] == 1
        assert hydra.compose(overrides=["+mine=1"]) == {"mine": 1}


@pytest.mark.parametrize(("words", "shown"), [("--help", "predict"), ("recipes", "classifier/"), ("train -h", "muon")])
def test_help_needs_no_torch(words, shown):
    outcome = ended(spawn(sys.executable, "-X", "importtime", "-m", "ladle", *words.split()))
    assert shown in outcome.out
    assert not re.search(r"\| +(torch|numpy)$", outcome.err, re.MULTILINE)


@pytest.mark.slow
def test_a_terminal_gets_a_bar_and_no_library_noise():
    ours, theirs = pty.openpty()
    words = [LADLE, "train", "recipe=classifier/digits", "trainer.max_epochs=4"]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):  # How Linux says that the other end has closed.
        while chunk := os.read(ours, 4096):
            screen += chunk
    assert process.wait() == 0
    lines = re.split(r"[\r\n]+", re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", screen.decode()).strip())
    assert any(re.search(r"━.* \d+/88 steps, [\d.]+/s, 0:\d\d left", line) for line in lines)
    assert {line.split()[0] for line in lines} == {"Grey", "The", "Items:", "Training", "Epoch", "Testing"}


def test_a_run_inside_its_data_is_not_data():
    write_classes(Path.cwd(), {"red": 4, "blue": 4})
    run = ladle.train("classifier", ".", ["trainer.max_steps=1"])
    cli("resume", run.dir, "trainer.max_steps=2")
    assert ladle.train("classifier", ".", ["trainer.max_steps=1"]).model.classes == ("blue", "red")


def test_a_users_recipe_is_checked_and_its_steps_are_its_length():
    Path("mine.yaml").write_text("trainer: {max_steps: 50000}")
    assert config("recipe=mine.yaml")["trainer"]["max_epochs"] is None
    Path("mine.yaml").write_text("trianer: {max_steps: 5}")
    assert "Did you mean 'trainer'" in refusal("train", "recipe=mine.yaml")


def test_naming_the_option_that_a_recipe_has_anyway_keeps_its_values():
    shown = [
        cli("train", "recipe=gan", "net=conv", *words, "--cfg", "job").out
        for words in ([], ["objective=non_saturating"])
    ]
    assert shown[0] == shown[1]
