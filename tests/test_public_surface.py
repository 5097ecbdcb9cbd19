"""Whatever is in `public_surface.txt` has to keep working. Add lines on purpose, and never remove one."""

import inspect
from dataclasses import fields
from pathlib import Path

import yaml

import ladle
from ladle.cli.main import VERBS, verb_parser
from ladle.config.overrides import flat
from ladle.config.recipes import recipe_names
from ladle.core.optim.groups import Group
from ladle.core.ramps import RampSettings
from ladle.data.dataset import Dataset
from ladle.settings import CONF
from tests.support import cli, results, table
from tests.training.commands import TASKS

NOT_CALLED = ("LadleError", "Model")  # Users catch the one, and load or subclass the other.
# They get lines of their own, so that a released command's line stays as it is.
LATER_FLAGS = ("--encoding", "-cd|--config-dir", "-i|--info", "-sc|--shell-completion")
LATER_FLAGS_OF = {"predict": ["--unfamiliar", "--maps"]}
LATER_ARGUMENTS = {
    "ClassifierModule": ["min_recall", "min_precision"],
    "GanModule": ["judge", "variety"],
    "classifier.predict": ["unfamiliar", "maps"],
    "regressor.predict": ["unfamiliar"],
}
MEMBERS = {
    ladle.Run: "results model",
    ladle.Model: "build_net scores on_rows classes task",
    ladle.TaskModule: "update augmented outputs scores",
    ladle.TaskDataModule: "spec dataset",
    Dataset: "rows",
}


def signature(function, later=()):
    if not callable(function):
        return ""
    parameters = inspect.signature(function).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name[0] != "_" and one.name != "self"]
    assert {*later} <= {one.name for one in bare if one.default is not one.empty}
    bare = [one for one in bare if one.name not in later]
    return str(inspect.Signature(bare))


def surface(people, unbroken):
    for name in ladle.__all__:
        later = LATER_ARGUMENTS.get(name, ())
        yield f"python {name}{'' if name in NOT_CALLED else signature(getattr(ladle, name), later)}"
        yield from (f"argument {name} {argument}" for argument in later)
    for owner, names in MEMBERS.items():
        yield from (f"python {owner.__name__}.{name}{signature(getattr(owner, name))}" for name in names.split())
    for verb in VERBS:
        usage = verb_parser(verb)._actions[1:]
        words = ["|".join(action.option_strings) or action.metavar for action in usage]
        later = (*LATER_FLAGS, *LATER_FLAGS_OF.get(verb, ()))
        yield f"command {verb} " + " ".join(word for word in words if word not in later)
        yield from (f"flag {verb} {word}" for word in words if word in later)
    yield from (f"recipe {name}" for name in recipe_names())
    for file in CONF.rglob("*.yaml"):
        content, group = yaml.safe_load(file.read_text()), file.parent.name
        content.pop("defaults", None)
        if file.parent != CONF:
            yield f"option {group}={file.stem}"
        yield from (f"key {key}" for key, _ in flat(content, "" if group in ("conf", "task") else f"{group}."))
    for section, settings in (("optim.groups", Group), ("ramps", RampSettings)):
        yield from (f"key {section}.NAME.{field.name}" for field in fields(settings))
    yield from (f"inspect {name}" for name in cli("inspect", people, "--json").json)
    for task in (*TASKS, "anomaly"):
        Path(task).symlink_to(unbroken(task))
        model = ladle.load(task)
        for verb in model.verbs:
            later = LATER_ARGUMENTS.get(f"{model.task}.{verb}", ())
            yield f"{task} model.{verb}{signature(getattr(model, verb), later)}"
            yield from (f"argument {model.task}.{verb} {argument}" for argument in later)
        yield from (f"{task} logs {name}" for name in table(f"{task}/metrics.csv")[0])
        yield from (f"{task} results {name}" for name in results(task))
        yield from (f"{task} results test.{name}" for name in results(task)["test"])


def test_the_public_surface_is_as_recorded(people, unbroken):
    found = sorted(set(surface(people, unbroken)))
    Path("public_surface.txt").write_text("\n".join(found) + "\n")
    recorded = Path(__file__).with_name("public_surface.txt").read_text().splitlines()
    assert found == recorded, f"Today's surface is in {Path.cwd()}"
