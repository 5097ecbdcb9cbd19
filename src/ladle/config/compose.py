"""From a recipe and overrides to one plain config."""

import contextlib
import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ladle.config.overrides import Config, Override, apply, names_code, picks_another
from ladle.config.presets import Facts, contenders, inherited_encoder, net_of, net_specific, suited, with_preset
from ladle.config.recipes import find_recipe, group_keys, groups
from ladle.console import log
from ladle.errors import LadleError, unknown
from ladle.settings import CONF, check, options_in
from ladle.user_code import TARGET

# A recipe's values under these hold for any option. Elsewhere they were tuned for the option that the recipe picks.
GENERAL_GROUPS = ("task", "data", "trainer", "callbacks", "logger")
SECTIONS = ("seed", "run", "init", "teacher", "losses", "metrics", "ramps", "members")  # Those that are no group.


@dataclass(frozen=True)
class Candidate:
    name: str  # Of its preset.
    config: Config
    head_start: float = 0.0  # Is added to its score in the trial.


@dataclass(frozen=True)
class Request:
    config: Config  # Of a general recipe, with its usual preset for the data.
    source: object = None  # The data, if it is in memory or already indexed. Otherwise the config says where it is.
    overrides: tuple[str, ...] = ()  # The words that would ask for it again.
    candidates: tuple[Candidate, ...] = ()  # If there are any, a trial picks one in place of `config`.


def compose(overrides: list[Override], source: object = None, resolve: bool = True, needs_data: bool = True) -> Request:
    names = [override.value for override in overrides if override.key == "recipe"]
    if not names:
        raise LadleError("Name a recipe, as in `ladle train recipe=classifier data.path=FOLDER`. See `ladle recipes`.")
    name, file = find_recipe(str(names[-1]))
    recipe = _read(file)
    recipe.pop("about", None)
    words = tuple(str(override) for override in overrides if not override.key.startswith("run."))
    choices, values = _sort([override for override in overrides if override.key != "recipe"])

    if _has_own_net(recipe, choices, values):
        choices["net"] = "own"
    elif isinstance(recipe.get("net"), dict) and TARGET in recipe["net"]:
        del recipe["net"]
    if "presets" in recipe and "net" not in choices and any(_names_repository(value) for value in values):
        choices["net"] = "hub"
    if "presets" in recipe and "net" not in choices and (inherited := inherited_encoder(values)):
        choices["net"] = "hub"
        values.insert(0, inherited)
        overrides = [inherited, *overrides]

    def config(recipe: Config) -> Config:
        return _with_members_filled(apply({"recipe": name, **_with_hydra(recipe, choices)}, values, resolve))

    presets, listed = recipe.pop("presets", None), recipe.pop("candidates", {})
    if not presets:
        return Request(config(recipe), source, words)
    data = apply(_with_hydra(recipe, choices), [value for value in values if value.key.startswith("data.")])["data"]
    facts = Facts.of(data, source) if needs_data or any(data[key] for key in ("path", "name", "dataset")) else None
    net = choices.get("net") or ("timm" if any(value.key == "net.name" for value in values) else None)

    def config_of(preset: str) -> Config:
        return config(with_preset(recipe, presets[preset], overrides))

    picked, usual = _first_to_take(suited(presets, net, facts, overrides), config_of)
    if facts is None or net is not None:
        return Request(usual, facts.index if facts else source, words)
    names, specific = contenders(presets, listed.get(facts.kind, []), facts), net_specific(overrides)
    if specific or names in ([], [picked]):
        why = f" and {specific[0]} is set" if specific and names not in ([], [picked]) else ""
        log.info(f"The data is {facts.kind}{why}, so the recipe picks net={net_of(presets[picked])}.")
        return Request(usual, facts.index, words)
    log.info(f"The data is {facts.kind}, for which the recipe has these candidates: {', '.join(names)}.")
    candidates = tuple(Candidate(name, config_of(name), presets[name].get("head_start", 0.0)) for name in names)
    return Request(usual, facts.index, words, candidates)


def _first_to_take(presets: list[str], config_of: Callable[[str], Config]) -> tuple[str, Config]:
    """The first preset that has all the keys that are overridden. If none has, the error is about the first."""
    for preset in presets:
        with contextlib.suppress(LadleError):
            return preset, config_of(preset)
    return presets[0], config_of(presets[0])


def _has_own_net(recipe: Config, choices: dict[str, str], values: list[Override]) -> bool:
    """A recipe's own net is turned into overrides, which no preset's or built-in net's keys can get mixed up with."""
    if "net" not in choices and isinstance(recipe.get("net"), dict) and TARGET in recipe["net"]:
        values.insert(0, Override("net", recipe.pop("net")))
    return any(value.key in ("net", f"net.{TARGET}") and names_code(value) for value in values)


def _names_repository(override: Override) -> bool:
    """timm's names have no slash, unless they have a prefix such as `hf-hub:`."""
    return override.key == "net.name" and "/" in str(override.value) and ":" not in str(override.value)


def _with_members_filled(config: Config) -> Config:
    """A member that picks another option of a group starts from that option's values."""
    task = _read(file) if (file := CONF / "task" / f"{config['task']['name']}.yaml").is_file() else {}
    for member in config["members"].values() if isinstance(config["members"], dict) else ():
        for group, options in groups().items() if isinstance(member, dict) else ():
            section = member.get(group)
            if group in GENERAL_GROUPS or not isinstance(section, dict) or group not in config:
                continue
            if picks_another(section, config[group]):
                option = "own" if TARGET in section else section.get("source") or section["name"]
                option = option if option in options or group != "net" else "timm"
                if option not in options:
                    raise unknown(group, option, options)
                of_task = {key: config[group][key] for key in task.get(group, {})}
                member[group] = {**of_task, **_read(CONF / group / f"{option}.yaml"), **section}
    return config


def _plain(config: Any) -> Any:
    return OmegaConf.to_container(config)


def _read(file: Path) -> Config:
    try:
        recipe = _plain(OmegaConf.load(file))
    except (OSError, ValueError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise LadleError(f"Cannot read the recipe {file}: {' '.join(str(error).split())}") from error
    return check(f"The recipe {file}", recipe, Config)


def _sort(overrides: list[Override]) -> tuple[dict[str, str], list[Override]]:
    """Part the choices of a group's option from the values. `optim.name=sgd` means `optim=sgd`."""
    options, choices, values = groups(), {}, []
    for override in overrides:
        group = override.key.removesuffix(".name")
        if override.key == "logger" and isinstance(override.value, list) and set(override.value) <= set(options[group]):
            choices[group] = f"[{','.join(override.value)}]"
        elif override.value in options.get(group, []):
            choices[group] = override.value
        elif override.key in options and not isinstance(override.value, dict):
            raise unknown(group, override.value, options[group])
        else:
            values.append(override)
    return choices, values


def logger_section(choice: Override) -> Config:
    return _with_hydra({}, _sort([choice])[0])["logger"]


def _own(recipe: Config, group: str) -> str | None:
    """The option that a recipe has for a group: by its own choice, or by its task's, or by default."""
    task = CONF / "task" / f"{options_in(recipe).get('override /task')}.yaml"
    layers = [_read(CONF / "train.yaml"), _read(task) if task.is_file() else {}, recipe]
    return {key.rpartition("/")[2]: option for one in layers for key, option in options_in(one).items()}.get(group)


def _with_hydra(recipe: Config, choices: dict[str, str]) -> Config:
    recipe = dict(recipe)
    for group, option in choices.items():
        if group not in GENERAL_GROUPS and group in recipe and (option != _own(recipe, group) or option == "none"):
            recipe[group] = {key: value for key, value in recipe[group].items() if key not in group_keys(group)}
    if unexpected := recipe.keys() - {"defaults", *SECTIONS, *groups()}:
        raise unknown("section in the recipe", min(unexpected), [*SECTIONS, *groups()])
    if isinstance(trainer := recipe.get("trainer"), dict) and trainer.get("max_steps"):
        recipe["trainer"] = {"max_epochs": None, **trainer}
    if "defaults" in recipe:
        recipe["defaults"] = [*(entry for entry in recipe["defaults"] if entry != "_self_")]
    return copy.deepcopy(_composed(yaml.safe_dump(recipe, sort_keys=False), tuple(choices.items())))


@lru_cache
def _composed(recipe: str, choices: tuple[tuple[str, str], ...]) -> Config:
    """Hydra takes longer than a tiny run does, and the jobs of a sweep mostly ask it the same."""
    ConfigStore.instance().store("ladle_recipe", yaml.safe_load(recipe), group="recipe", package="_global_")
    callers_hydra, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            return _plain(hydra.compose("train", [f"{group}={option}" for group, option in choices]))
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise LadleError(f"Cannot compose the recipe: {str(error).splitlines()[0]}") from error
    finally:
        GlobalHydra.instance().hydra = callers_hydra
