"""Build the module that a config describes: a task's own, or a plan of several."""

import inspect
import re
from collections.abc import Iterator

from omegaconf import OmegaConf

from ladle.config.overrides import Config, picks_another
from ladle.core import TaskDataModule, TaskModule
from ladle.core.distillation import teacher_loss
from ladle.core.extras import Extras
from ladle.core.plan import PlanModule
from ladle.errors import LadleError, unknown
from ladle.settings import Whole, build, check
from ladle.tasks import find_task
from ladle.training.run.setup.first_weights import Init
from ladle.training.run.setup.parent_runs import ParentRuns
from ladle.user_code import TARGET

MEMBERS_OWN = ("net", "optim", "schedule", "loss", "objective", "task", "losses", "metrics", "ramps", "init", "teacher")


def build_module(config: Config, data: TaskDataModule, parents: ParentRuns, trust_code: bool) -> TaskModule:
    module: TaskModule
    config = config | {"net": data.settings.net or config["net"]}  # It may lead to the run's own copy.
    if config["optim"].get("lr") == "auto":  # Until the range test has found one.
        config["optim"] = config["optim"] | {"lr": 1.0}
    if config["members"]:
        members = {
            name: _task_module(own, start, data, parents, trust_code) for name, own, start in member_configs(config)
        }
        if all(member.start_epoch for member in members.values()):
            raise LadleError("One of the members has to have start_epoch 0.")
        if not all(member.optimizes for member in members.values()):
            raise LadleError(f"The {config['task']['name']} task has no plans. Sweep over its settings with -m.")
        if any(member.is_solved for member in members.values()):
            raise LadleError("A plan's members cannot use optim=lbfgs. Use optim=adamw.")
        module = PlanModule(data.spec, config["seed"], members)
        module.attach(data)
    else:
        module = _task_module(config, 0, data, parents, trust_code)
    parents.restore_weights(config, module)
    return module


def _task_module(config: Config, start: int, data: TaskDataModule, parents: ParentRuns, trust_code: bool) -> TaskModule:
    module_class = find_task(config["task"]).module
    _, *parameters = inspect.signature(module_class).parameters.values()
    sections = [config.get(p.name) for p in parameters if p.kind is not p.KEYWORD_ONLY]
    own = {key: value for key, value in config["task"].items() if key not in ("name", TARGET)}
    module = build(module_class, "task", own, data.spec, *sections)

    teaching = {key: value for key, value in config.get("teacher", {}).items() if key != "path"}
    teacher = build(teacher_loss, "teacher", teaching, parents.models.get("teacher"), data.spec) if teaching else None
    losses, metrics, ramps = (check(name, config[name], Config) for name in ("losses", "metrics", "ramps"))
    module.attach(data, Extras(losses, metrics, ramps, teacher, start))
    if (init := build(Init, "init", config["init"])).path and parents.copies is None:
        init.apply(module.net, trust_code)
        module.on_net_loaded()
    return module


def member_configs(config: Config) -> Iterator[tuple[str, Config, int]]:
    """A member's section lies over the run's, or replaces it if it names another option."""
    for name, member in check("members", config["members"], dict[str, Config]).items():
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
            raise LadleError(f"The member '{name}' needs a name of letters, digits, _ and -, which its folder gets.")
        own, start_epoch = dict(config), check(f"members.{name}.start_epoch", member.get("start_epoch", 0), Whole)
        for key, section in ((key, section) for key, section in member.items() if key != "start_epoch"):
            if key not in MEMBERS_OWN or key not in config:
                raise unknown(
                    f"section of members.{name}", key, ["start_epoch", *filter(config.__contains__, MEMBERS_OWN)]
                )
            section = check(f"members.{name}.{key}", section, Config)
            if shared := {"task": {"name", "monitor"}, "teacher": {"path"}}.get(key, set()) & section.keys():
                raise LadleError(f"All members share {key}.{shared.pop()}. Set it for the run.")
            is_other = picks_another(section, config[key])
            own[key] = section if is_other else OmegaConf.to_container(OmegaConf.merge(config[key], section))
        yield name, own, start_epoch
