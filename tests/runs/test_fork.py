import ast
import shutil
from pathlib import Path

import numpy as np
import pytest

import ladle
from tests.runs.commands import training
from tests.support import LADLE, ROOT, assert_same_run, cli, ended, history, refusal, results, same_weights, spawn

TINY = ["trainer.max_steps=6", "trainer.val_every=3steps", "data.batch_size=16"]
RECIPES = {
    "classifier/digits": [],
    "autoencoder/fashion_mnist_vae": [],
    "gan/fashion_mnist_wgan": [],
    "metric/lfw": ["data.pairs=null"],
    "regressor": ["data.label=height", "net=small_conv"],
    "translation": ["data.filter.classes=[p00,p01]", "data.batch_size=2"],
}


def words(recipe, people, run, *more):
    return ["train", f"recipe={recipe}", "data=files", f"data.path={people}", *TINY, f"run.dir={run}", *more]


def edited_fork():
    """A classifier whose loss has a further term, from a second file and with a key of its own."""
    cli("fork", "classifier/digits", "mine")
    Path("mine/penalties.py").write_text("def squares(weights):\n    return sum(w.square().sum() for w in weights)\n")
    Path("mine/module.py").write_text(
        "from penalties import squares\n"
        + Path("mine/module.py").read_text()
        + """

class ClassifierFork(ClassifierFork):
    def __init__(self, *args, strength: float = 0.01, **kwargs):
        super().__init__(*args, **kwargs)
        self.strength = strength

    def losses(self, batch):
        losses, penalty = super().losses(batch), self.strength * squares(self.net.parameters())
        return losses | {"loss": losses["loss"] + penalty, "penalty": penalty}
"""
    )
    return "mine/recipe.yaml"


@pytest.mark.parametrize("recipe", RECIPES)
def test_an_unchanged_fork_gives_the_same_weights_by_its_own_code(recipe, people):
    data = f"{people}.csv" if recipe == "regressor" else people
    assert "recipe=mine/recipe.yaml" in cli("fork", recipe, "mine").out
    cli(*words(recipe, data, "original", *RECIPES[recipe]))
    cli(*words("mine/recipe.yaml", data, "forked", *RECIPES[recipe]))
    assert_same_run("original", "forked")

    source = Path("mine/module.py").read_text()
    imports = [node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom) and "ladle" in node.module]
    assert [node.module for node in imports] == ["ladle"]
    assert len(source.splitlines()) < 130
    Path("mine/module.py").write_text(source.replace("self.update(", "self.update(lambda *_: 1 / 0, batch) or ("))
    assert "ZeroDivisionError" in cli(*words("mine/recipe.yaml", data, "broken", *RECIPES[recipe]), code=1).err


def test_an_edited_fork_resumes_from_the_copy_that_its_run_keeps(people, signal_after):
    recipe = edited_fork()
    cli(*words(recipe, people, "unbroken", "task.strength=0.1"))
    assert float(history("unbroken")[0]["train/penalty"]) > 0
    signal_after(2)
    assert "--trust-code" in cli(*(again := words(recipe, people, "run", "task.strength=0.1")), code=143).err
    assert Path("run/code/penalties.py").read_text() == Path("mine/penalties.py").read_text()

    Path("mine/penalties.py").write_text("def squares(weights):\n    return 0\n")
    assert "has changed since" in refusal(*again, "run.resume=auto")
    shutil.rmtree("mine")
    assert "--trust-code" in refusal("resume", "run")
    cli("resume", "run", "--trust-code")
    assert_same_run("unbroken", "run")
    assert len(cli("predict", "run", people / "p00").rows) == 6  # The net is Ladle's own, so no code is needed.


@pytest.mark.slow
def test_an_edited_fork_trains_on_two_ranks(people):
    ended(spawn(LADLE, *words(edited_fork(), people, "run", "trainer.devices=2")))
    assert float(history("run")[0]["train/penalty"]) > 0
    assert results("run")["steps"] == 6


def test_a_mistake_in_a_fork_shows_only_the_frames_of_the_user(people):
    recipe = edited_fork()
    Path("mine/penalties.py").write_text("def squares(weights):\n    return weights.sum()\n")
    said = cli(*words(recipe, people, "run"), code=1).err
    files = [Path(line.split('"')[1]).name for line in said.splitlines() if line.startswith("  File")]
    assert files[-2:] == ["module.py", "penalties.py"]
    assert str(ROOT / "src") not in said
    assert said.splitlines()[-1].startswith("AttributeError")


def test_a_subclass_is_taken_by_its_name_and_another_class_is_refused(people, unbroken):
    Path("halved.py").write_text(
        "import ladle\n\nclass Halved(ladle.ClassifierModule):\n"
        "    def losses(self, batch):\n        return {'loss': super().losses(batch)['loss'].square()}\n"
    )
    cli(*training("classifier", people, "run"), "task.module._target_=halved.py:Halved")
    assert not same_weights("run", unbroken())
    assert "subclass of ladle.GanModule" in refusal(
        *training("gan", people, "x"), "task.module._target_=halved.py:Halved"
    )


def test_a_fork_replaces_nothing_and_needs_a_training_step():
    Path("mine").mkdir()
    Path("mine/module.py").write_text("mine")
    assert "exists already" in refusal("fork", "gan", "mine")
    assert [file.read_text() for file in Path("mine").iterdir()] == ["mine"]
    assert "no training step" in refusal("fork", "anomaly", "other")


@pytest.mark.parametrize(("example", "verbs"), [("vq_vae", {"decode", "embed"}), ("flow_matching", {"sample"})])
def test_a_fork_with_another_net_keeps_its_verbs(example, verbs, people):
    shutil.copytree(ROOT / "examples" / example, "mine")
    printed = cli(*words("mine/recipe.yaml", people, "run", "net.width=8")).out
    for command in printed.partition("Next:\n")[2].splitlines():
        cli(*command.split()[1:])
    shutil.rmtree("mine")
    shutil.move("run/model", "shipped")
    assert "--trust-code" in refusal("export", "shipped", "-o", "model.onnx")
    cli("export", "shipped", "-o", "model.onnx", "--trust-code")

    model = ladle.load("shipped", trust_code=True)
    assert verbs <= set(model.verbs)
    if example == "vq_vae":
        assert np.array_equal(model.decode(model.embed(people / "p00")), model.reconstruct(people / "p00"))
    else:
        assert model.sample(3, label="p01").shape == (3, 16, 16, 3)
        assert "score" not in model.verbs


def subclass(task, body):
    Path("mine.py").write_text(f"import ladle, torch\n\nclass Mine(ladle.{task.title()}Module):\n    {body}\n")
    return "task.module._target_=mine.py:Mine"


@pytest.mark.parametrize(
    ("task", "body", "cure"),
    [
        ("classifier", "def training_step(self, batch, _): return self.losses(batch)['loss']", "self.update"),
        ("classifier", "def configure_optimizers(self): return torch.optim.SGD(self.parameters())", "optim._target_"),
        ("classifier", "def validation_step(self, batch, _): pass", "super().validation_step"),
        ("classifier", "build_net = lambda *_: torch.nn.Linear(1, 1)", "net._target_"),
        ("autoencoder", "build_net = staticmethod(lambda *_: torch.nn.Linear(1, 1))", "ladle.Reconstructor"),
    ],
)
def test_a_habit_from_lightning_that_would_not_work_is_refused(task, body, cure, people):
    assert cure in refusal(*training(task, people, "run"), subclass(task, body))


def test_a_bare_loss_and_plain_numbers_will_do(people, unbroken):
    step = "return self.update(lambda part: self.losses(part)['loss'], batch) | {'two': 2}"
    cli(*training("classifier", people, "run"), subclass("classifier", f"def training_step(self, batch, _): {step}"))
    assert same_weights("run", unbroken())
    assert float(history("run")[0]["train/two"]) == 2
