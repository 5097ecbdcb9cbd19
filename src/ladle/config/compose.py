"""From a recipe and overrides to one plain config."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from ladle.config.asked import GENERAL_GROUPS, KNOWN, Asked, read_config_file, with_hydra
from ladle.config.gpus import SIZING_KEYS, gpus_to_size_for
from ladle.config.hydra_api import Places
from ladle.config.overrides import Config, Override, apply, picks_another
from ladle.config.presets import (
    Facts,
    contenders,
    inherited_encoder,
    inherited_net,
    net_of,
    net_specific,
    suited,
    with_preset,
)
from ladle.config.recipes import groups
from ladle.config.user_groups import SEARCH_PATH
from ladle.console import log
from ladle.errors import LadleError, unknown
from ladle.settings import CONF
from ladle.user_code import TARGET

UNBEATABLE = 1.0  # As a head start: scores in a trial end at 1.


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
    in_memory: object = None  # The data as it was given. A run that resumes reads it in the way that it recorded.


def compose(overrides: list[Override], source: object = None, resolve: bool = True, needs_data: bool = True) -> Request:
    asked = Asked.of(overrides)
    name, recipe, choices, values, places = asked.name, asked.recipe, asked.choices, asked.values, asked.places
    words = tuple(str(one) for one in overrides if one.key == SEARCH_PATH or not one.key.startswith(("run.", "hydra")))
    overrides = [*(Override(group, option) for group, option in choices.items() if option != "own"), *values]
    recipe.pop("hydra", None)

    if "presets" in recipe and "net" not in choices and any(_names_repository(value) for value in values):
        choices["net"] = "hub"
    if "presets" in recipe and "net" not in choices and (inherited := inherited_encoder(values)):
        choices["net"] = "hub"
        values.insert(0, inherited)
        overrides = [inherited, *overrides]
    if "presets" in recipe and "net" not in choices and (plain := inherited_net(recipe["presets"], values)):
        choices["net"] = plain

    def config(recipe: Config) -> Config:
        return _with_members_filled(apply({"recipe": name, **with_hydra(recipe, choices, places)}, values, resolve))

    presets, listed = recipe.pop("presets", None), recipe.pop("candidates", {})
    if not presets:
        return Request(config(recipe), source, words)
    common = with_hydra(recipe, choices, places)
    data = apply(common, _about_data(values))["data"]
    gpus = gpus_to_size_for(apply(common, [one for one in values if one.key in SIZING_KEYS], resolve=False))
    facts = Facts.of(data, source) if needs_data or any(data[key] for key in ("path", "name", "dataset")) else None
    net = _shipped_net(choices, places) or ("timm" if any(value.key == "net.name" for value in values) else None)

    def config_of(preset: str) -> Config:
        return config(with_preset(recipe, presets[preset], overrides, gpus))

    picked, usual = _first_to_take(suited(presets, net, facts, overrides), config_of)
    if facts is None:
        return Request(usual, source, words)
    with_fallback: tuple[Candidate, ...] = ()
    if fallback := presets[picked].get("fallback"):
        with contextlib.suppress(LadleError):  # It may lack a key that is overridden.
            with_fallback = Candidate(picked, usual, UNBEATABLE), Candidate(fallback, config_of(fallback))
    if net is not None:
        return Request(usual, facts.index, words, with_fallback)
    names, specific = contenders(presets, listed.get(facts.kind, []), facts), net_specific(overrides)
    if specific or names in ([], [picked]):
        why = f" and {specific[0]} is set" if specific and names not in ([], [picked]) else ""
        what = f"net={net_of(presets[picked])}" if net_of(presets[picked]) else f"its preset {picked}"
        log.info(f"The data is {facts.kind}{why}, so the recipe picks {what}.")
        return Request(usual, facts.index, words, with_fallback)
    log.info(f"The data is {facts.kind}, for which the recipe has these candidates: {', '.join(names)}.")
    candidates = tuple(Candidate(name, config_of(name), presets[name].get("head_start", 0.0)) for name in names)
    return Request(usual, facts.index, words, candidates)


def _about_data(values: list[Override]) -> list[Override]:
    """With any new sections, which those may interpolate."""
    return [one for one in values if one.key.startswith("data.") or (one.sign and one.key.split(".")[0] not in KNOWN)]


def _shipped_net(choices: dict[str, str], places: Places) -> str | None:
    """The net that is chosen. A user's own file of the group is as good as the one that it builds on."""
    if (option := choices.get("net")) is None or option in groups()["net"]:
        return option
    net = with_hydra({}, {"net": option}, places)["net"]
    return net.get("source") or (net.get("name") if net.get("name") in groups()["net"] else "timm")


def _first_to_take(presets: list[str], config_of: Callable[[str], Config]) -> tuple[str, Config]:
    """The first preset that has all the keys that are overridden. If none has, the error is about the first."""
    for preset in presets:
        with contextlib.suppress(LadleError):
            return preset, config_of(preset)
    return presets[0], config_of(presets[0])


def _names_repository(override: Override) -> bool:
    """timm's names have no slash, unless they have a prefix such as `hf-hub:`."""
    return override.key == "net.name" and "/" in str(override.value) and ":" not in str(override.value)


def _with_members_filled(config: Config) -> Config:
    """A member that picks another option of a group starts from that option's values."""
    task = read_config_file(file) if (file := CONF / "task" / f"{config['task']['name']}.yaml").is_file() else {}
    if not isinstance(config["members"], dict):  # It is refused later, as is a member that is no section.
        return config
    for member in config["members"].values():
        for group, options in groups().items():
            section = member.get(group) if isinstance(member, dict) else None
            if group in GENERAL_GROUPS or not isinstance(section, dict) or group not in config:
                continue
            if picks_another(section, config[group]):
                option = "own" if TARGET in section else section.get("source") or section["name"]
                option = option if option in options or group != "net" else "timm"
                if option not in options:
                    raise unknown(group, option, options)
                of_task = {key: config[group][key] for key in task.get(group, {})}
                member[group] = {**of_task, **read_config_file(CONF / group / f"{option}.yaml"), **section}
    return config
