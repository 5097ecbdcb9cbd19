"""From a recipe and overrides to one plain config."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ladle.console import log
from ladle.errors import LadleError, unknown
from ladle.settings import check
from ladle.training.overrides import Config, Override, apply
from ladle.training.recipes import CONF, find_recipe, group_keys, groups

# A recipe's values under these hold for any option. Elsewhere they were tuned for the option that the recipe picks.
GENERAL_GROUPS = ("task", "data", "trainer", "callbacks", "logger")


@dataclass(frozen=True)
class Request:
    config: Config
    source: Any = None  # The data, if it is in memory or already indexed. Otherwise the config says where it is.
    overrides: tuple[str, ...] = ()  # The words that would ask for it again.


def compose(overrides: list[Override], source: Any = None, resolve: bool = True, needs_data: bool = True) -> Request:
    names = [override.value for override in overrides if override.key == "recipe"]
    if not names:
        raise LadleError("Name a recipe, as in `ladle train recipe=classifier data.path=FOLDER`. See `ladle recipes`.")
    name, file = find_recipe(str(names[-1]))
    recipe = _read(file)
    recipe.pop("about", None)
    words = tuple(str(override) for override in overrides if not override.key.startswith("run."))
    choices, values = _sort([override for override in overrides if override.key != "recipe"])

    if presets := recipe.pop("presets", None):
        preset = choices.get("net") or next(("timm" for value in values if value.key == "net.name"), None)
        if preset is None:
            about_data = [value for value in values if value.key in ("data.path", "data.input", "data.label")]
            data = apply(_with_hydra(recipe, choices), about_data)["data"]
            if needs_data or data["path"] or data["name"]:
                preset, source = _pick(presets, data, source)
        chosen = dict(presets.get(preset) or next(iter(presets.values())))
        chosen.pop("suits", None)
        defaults = _defaults(recipe) | _defaults(chosen)
        recipe = _plain(OmegaConf.merge(recipe, chosen)) | {"defaults": [{k: v} for k, v in defaults.items()]}

    return Request(apply({"recipe": name, **_with_hydra(recipe, choices)}, values, resolve), source, words)


def _plain(config: Any) -> Any:
    return OmegaConf.to_container(config)


def _read(file: Path) -> Config:
    try:
        recipe = _plain(OmegaConf.load(file))
    except (OSError, ValueError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise LadleError(f"Cannot read the recipe {file}: {' '.join(str(error).split())}") from error
    return check(f"The recipe {file}", recipe, dict[str, Any])


def _defaults(recipe: Config) -> dict[str, Any]:
    entries = [entry for entry in recipe.get("defaults", []) if isinstance(entry, dict)]
    return {key: option for entry in entries for key, option in entry.items()}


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


def _pick(presets: Config, data: Config, source: Any) -> tuple[str, Any]:
    from ladle.data.modalities import kind_of
    from ladle.data.sources import existing, open_source

    if source is None and data["path"] is not None:
        source = existing(data["path"])
    index = open_source(source, data["name"], data["input"], data["label"])
    kind = kind_of(index)
    for net, preset in presets.items():
        if kind in preset.get("suits", ()):
            log.info(f"The data is {kind}, so the recipe picks net={net}.")
            return net, index
    raise LadleError(f"The data is {kind}, and none of the recipe's presets suits that. Choose one with net=NAME.")


def _with_hydra(recipe: Config, choices: dict[str, str]) -> Config:
    recipe = dict(recipe)
    for group, option in choices.items():
        own = _defaults(recipe).get(f"override /{group}")
        if group not in GENERAL_GROUPS and group in recipe and (option != own or option == "none"):
            recipe[group] = {key: value for key, value in recipe[group].items() if key not in group_keys(group)}
    if foreign := recipe.keys() - {"defaults", "seed", "run", *groups()}:
        raise unknown("section in the recipe", min(foreign), ["seed", "run", *groups()])
    if isinstance(trainer := recipe.get("trainer"), dict) and trainer.get("max_steps"):
        recipe["trainer"] = {"max_epochs": None, **trainer}
    if "defaults" in recipe:
        recipe["defaults"] = [*(entry for entry in recipe["defaults"] if entry != "_self_")]
    ConfigStore.instance().store("ladle_recipe", recipe, group="recipe", package="_global_")

    callers_hydra, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            return _plain(hydra.compose("train", [f"{group}={option}" for group, option in choices.items()]))
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise LadleError(f"Cannot compose the recipe: {str(error).splitlines()[0]}") from error
    finally:
        GlobalHydra.instance().hydra = callers_hydra
