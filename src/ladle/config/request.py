"""A request holds a job's recipe, options of groups, and values. Composing it never opens the data."""

import contextlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self, cast

import yaml
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ladle import code_files
from ladle.config import own_module
from ladle.config.effects import refuse_idle_keys, with_uncached_features
from ladle.config.hydra_api import Places, composed
from ladle.config.overrides import Config, Override, apply, names_code, picks_another
from ladle.config.recipes import find_recipe, group_keys, groups
from ladle.config.user_groups import SEARCH_PATH, has_option, options_of, places_of, with_files_spelled_out
from ladle.errors import LadleError, unknown
from ladle.settings import CONF, check, defaults, options_in
from ladle.storage.remote import require_no_secret
from ladle.user_code import TARGET

# A recipe's values under these hold for any option. Elsewhere they were tuned for the option that the recipe picks.
GENERAL_GROUPS = ("task", "data", "trainer", "callbacks", "logger")
SECTIONS = ("seed", "run", "init", "teacher", "losses", "metrics", "ramps", "members", "model")  # These are not groups.
KNOWN = (*SECTIONS, *groups())
WITHOUT = {"logger": "local", "augment": "none", "callbacks": "minimal", "schedule": "constant"}
OWN_GROUPS = ("net", "optim", "schedule", "augment")  # Here a `_target_` picks the option `own`.


@dataclass(frozen=True)
class Request:
    name: str
    recipe: Config
    candidates: Config  # It maps a general recipe's candidates to the values that the recipe adds to each.
    pinned: str | None  # This is the candidate that `candidate=` names.
    choices: dict[str, str]  # The options of groups.
    values: list[Override]
    for_hydra: list[Override]
    places: Places
    words: tuple[str, ...]  # These command-line words would repeat the request.
    resolves: bool = True  # Whether interpolations are resolved.

    @classmethod
    def of(cls, given: Sequence[Override]) -> Self:
        _check_locations(given)
        words = tuple(str(one) for one in given if one.key == SEARCH_PATH or not one.key.startswith(("run.", "hydra")))
        pinned = next((str(one.value) for one in reversed(given) if one.key == "candidate"), None)
        overrides = with_files_spelled_out(
            [one for one in given if one.key != "candidate"], places_of(given), _groups_for(given)
        )
        if not (names := [override.value for override in overrides if override.key == "recipe"]):
            raise LadleError(
                "Name a recipe, as in `ladle train recipe=classifier data.path=FOLDER`. See `ladle recipes`."
            )
        name, file = find_recipe(str(names[-1]))
        recipe = code_files.moved(read_config_file(file), lambda code: file.absolute().parent / code.expanduser())
        recipe.pop("about", None)
        for group in groups():
            if isinstance(option := recipe.get(group), str):
                raise LadleError(f"A recipe picks an option as `defaults: [override /{group}: {option}]`. See {file}.")
        if "presets" in recipe:
            raise LadleError(f"{file} has `presets`. List them as `candidates`, as `ladle recipes classifier` does.")
        candidates = check("candidates", recipe.pop("candidates", {}), dict[str, Config])
        if pinned not in (None, *candidates):
            raise unknown("candidate", pinned, candidates)
        for_hydra = [one for one in overrides if one.is_for_hydra and one.key != SEARCH_PATH]
        # Hydra itself takes a search path only from `train.yaml`.
        if in_recipe := recipe.get("hydra", {}).pop("searchpath", None):
            overrides = [*overrides, Override(SEARCH_PATH, in_recipe)]
        places = places_of(overrides)
        typed = [one for one in overrides if one.key != "recipe" and not one.is_for_hydra]
        choices, values = _sort(typed, places, _groups_for(overrides))
        if candidates and choices.get("net") == "auto":
            del choices["net"]
        for group in OWN_GROUPS:
            if isinstance(recipe.get(group), dict) and TARGET in recipe[group]:
                section = recipe.pop(group)  # As an override, its keys cannot get mixed up with a candidate's.
                values = values if group in choices else [Override(group, section), *values]
            if _has_target(group, values) and not own_module.is_own_module(recipe):
                choices[group] = "own"
        return cls(name, recipe, candidates, pinned, choices, values, for_hydra, places, words)

    @property
    def typed(self) -> list[Override]:
        """The choices and the values together."""
        return [*(Override(group, option) for group, option in self.choices.items()), *self.values]

    @cached_property
    def config(self) -> Config:
        """The job's config. Where there are candidates, it is only what holds for all of them."""
        return self._shared_config() if self.candidates else self.compose(self.recipe)

    def compose(self, recipe: Config) -> Config:
        """Return the config of a recipe, which may have a candidate merged in, with the overrides applied."""
        config = {"recipe": self.name, **with_hydra(recipe, self.choices, self.places)}
        if own_module.is_own_module(recipe):
            return apply(own_module.reduced(config, recipe), self.values, self.resolves)
        if "model" in config:
            raise LadleError("Only recipe=lightning takes a `model`. A task takes your net as net._target_.")
        if config["net"].get("name") == "auto":
            raise LadleError("net=auto selects among a general recipe's candidates, and this recipe has none.")
        refuse_idle_keys(config, self.typed, has_candidates=bool(self.candidates))
        return _with_members_filled(apply(with_uncached_features(config, self.typed), self.values, self.resolves))

    def _shared_config(self) -> Config:
        """Return the recipe's config without a candidate. A key that only a candidate may have is taken on trust."""
        config = {"recipe": self.name, **with_hydra(self.recipe, self.choices, self.places)}

        def as_applied(one: Override) -> Override:
            group, _, key = one.key.partition(".")
            may_come = group in groups() and group not in (*GENERAL_GROUPS, *self.choices)
            may_come = may_come and key.partition(".")[0] in group_keys(group)
            return Override(one.key, one.value, one.sign or "+") if may_come else one

        config = apply(config, [*map(as_applied, self.values)], resolve=False)
        sections = {key: section for key, section in config.items() if key in GENERAL_GROUPS or key not in groups()}
        with contextlib.suppress(LadleError):  # An interpolation may need a candidate's keys.
            config |= apply(sections, [], self.resolves)
        return config

    def to_hydra(self) -> tuple[str, list[str]]:
        """Return the recipe and the choices as Hydra takes them, with its own settings and without any candidate."""
        recipe = dict(self.recipe)
        for section in (one.value for one in self.for_hydra if one.key == "hydra"):
            recipe["hydra"] = _plain(OmegaConf.merge(recipe.get("hydra", {}), section))
        words = [str(one) for one in self.for_hydra if one.key != "hydra"]
        return _for_hydra(recipe, self.choices), [*_words(self.choices), *words]


def _groups_for(overrides: Sequence[Override]) -> Collection[str]:
    """Return those of Ladle's groups that the named recipe has. Any other name is free for a group of the user's."""
    recipes = [read_config_file(find_recipe(str(one.value))[1]) for one in overrides if one.key == "recipe"]
    return own_module.GROUPS if recipes and own_module.is_own_module(recipes[-1]) else groups()


def _has_target(group: str, values: list[Override]) -> bool:
    """Say whether some overrides give a group a `_target_`."""
    return any(value.key in (group, f"{group}.{TARGET}") and names_code(value) for value in values)


def _plain(config: DictConfig | ListConfig) -> Config:
    return cast(Config, OmegaConf.to_container(config))


def read_config_file(file: Path) -> Config:
    try:
        recipe = _plain(OmegaConf.load(file))
    except (OSError, ValueError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise LadleError(f"Cannot read the recipe {file}: {' '.join(str(error).split())}") from error
    return check(f"The recipe {file}", recipe, Config)


def _sort(overrides: list[Override], places: Places, shipped: Collection[str]) -> tuple[dict[str, str], list[Override]]:
    """Separate the overrides that choose a group's option from the values. `optim.name=sgd` means `optim=sgd`."""
    choices, values = {}, []
    for override in overrides:
        key, value, group = override.key, override.value, override.key.removesuffix(".name")
        if key in WITHOUT and key in shipped and value is None:  # It was typed as `~augment` or `logger=null`.
            choices[key] = WITHOUT[key]
        elif key == "logger" and isinstance(value, list) and all(has_option(places, key, one) for one in value):
            choices[key] = f"[{','.join(value)}]"
        elif group in shipped and has_option(places if key == group else (), group, value):
            choices[group] = value
        elif key in shipped and not isinstance(value, dict) and override.sign != "~":
            raise unknown(key, value, options_of(places, key))
        else:
            values.append(override)
    return choices, values


def logger_section(choice: Override) -> Config:
    return with_hydra({}, _sort([choice], (), ["logger"])[0], ())["logger"]


def _recipe_option(recipe: Config, group: str) -> str | None:
    """Return the option that a recipe has for a group: by its own choice, or by its task's, or by default."""
    task = CONF / "task" / f"{options_in(recipe).get('override /task')}.yaml"
    layers = [read_config_file(CONF / "train.yaml"), read_config_file(task) if task.is_file() else {}, recipe]
    return {key.rpartition("/")[2]: option for one in layers for key, option in options_in(one).items()}.get(group)


def _for_hydra(recipe: Config, choices: dict[str, str]) -> str:
    recipe = dict(recipe)
    for group, option in choices.items():
        if (
            group not in GENERAL_GROUPS
            and group in recipe
            and (option != _recipe_option(recipe, group) or option == "none")
        ):
            recipe[group] = {key: value for key, value in recipe[group].items() if key not in group_keys(group)}
    if unexpected := recipe.keys() - {"defaults", "hydra", *KNOWN}:
        raise unknown("section in the recipe", min(unexpected), KNOWN)
    if isinstance(trainer := recipe.get("trainer"), dict) and trainer.get("max_steps"):
        recipe["trainer"] = {"max_epochs": None, **trainer}
    if "defaults" in recipe:
        recipe["defaults"] = [*(entry for entry in recipe["defaults"] if entry != "_self_")]
    return yaml.safe_dump(recipe, sort_keys=False)


def _words(choices: dict[str, str]) -> list[str]:
    return [f"{group}={option}" for group, option in choices.items()]


def with_hydra(recipe: Config, choices: dict[str, str], places: Places) -> Config:
    recipe = {key: value for key, value in recipe.items() if key != "hydra"}
    config: Config = _plain(composed(_for_hydra(recipe, choices), _words(choices), places))
    del config["hydra"]
    for group in (group for group in OWN_GROUPS if TARGET in config[group]):  # A user's file may say no more than that.
        config[group] = {**defaults(f"{group}/own"), **config[group]}
    return config


def _with_members_filled(config: Config) -> Config:
    """Fill in an option's default values for each plan member that picks another option than the run does."""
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


def _check_locations(given: Sequence[Override]) -> None:
    """Refuse a URL with credentials, and a pattern that the shell has expanded, of which only the last would count."""
    for override in given:
        require_no_secret(str(override.value), is_location=override.key.endswith(("path", "dir", "encoder")))
    paths = [str(one.value) for one in given if one.key == "data.path"]
    if len(set(paths)) > 1 and len({re.sub(r"\d+", "", path) for path in paths}) == 1 and "." in paths[0][-8:]:
        raise LadleError(
            f"data.path is given {len(paths)} times. Put its pattern in quotes, so that the shell leaves it."
        )
