"""Find the user's own config groups: in `--config-dir`, on `hydra.searchpath`, and beside their recipe."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import yaml
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigSource
from omegaconf import OmegaConf

from ladle.config.hydra_api import Loader, Places
from ladle.config.overrides import Config, Override
from ladle.config.recipes import groups
from ladle.errors import LadleError, unknown
from ladle.settings import check
from ladle.user_code import TARGET

SEARCH_PATH = "hydra.searchpath"


def places_of(overrides: Sequence[Override]) -> Places:
    given = [place for one in overrides if one.key == SEARCH_PATH for place in check(SEARCH_PATH, one.value, list[str])]
    recipes = [Path(str(one.value)).expanduser() for one in overrides if one.key == "recipe"]
    beside = [str(file.parent) for file in recipes if file.suffix in (".yaml", ".yml") and file.is_file()]
    return tuple(dict.fromkeys(map(_place, [*given, *beside])))


def _place(given: str) -> str:
    if "://" in given.removeprefix("file://"):
        return given
    if not (folder := Path(given.removeprefix("file://")).expanduser()).is_dir():
        raise LadleError(f"There is no config folder {folder}.")
    return f"file://{folder.absolute()}"


def has_option(places: Places, group: str, option: object) -> bool:
    if option in groups().get(group, []):
        return True
    is_name = isinstance(option, str) and "." not in group
    return bool(places) and is_name and Loader(places).repository.config_exists(f"{group}/{option}")


def options_of(places: Places, group: str) -> list[str]:
    return Loader(places).get_group_options(group) if places else groups().get(group, [])


def with_files_spelled_out(overrides: Sequence[Override], places: Places, shipped: Collection[str]) -> list[Override]:
    """Expand a choice from a user's own group, such as `experiment=NAME`, as if its file had been typed first.

    Its choices then meet a recipe's candidates like any others, and its keys are checked like any others.
    """
    from_files, typed = list[Override](), list[Override]()
    for override in overrides:
        is_own_group = (
            override.key not in (*shipped, "recipe") and not override.is_for_hydra and "." not in override.key
        )
        known = _own_options(places, override.key) if is_own_group else []
        if isinstance(override.value, str) and is_own_group and _own_file(places, f"{override.key}/{override.value}"):
            from_files += _content(places, f"{override.key}/{override.value}", shipped)
        elif known and not isinstance(override.value, dict):
            raise unknown(override.key, override.value, known)
        else:
            typed.append(override)
    # An option that is typed replaces a file's `_target_`, and the arguments with it.
    chosen = {one.key for one in typed if one.key in shipped and isinstance(one.value, str)}
    replaced = tuple(f"{group}." for group in chosen if any(one.key == f"{group}.{TARGET}" for one in from_files))
    return [*(one for one in from_files if not one.key.startswith(replaced)), *typed]


def _own_sources(places: Places) -> list[ConfigSource]:
    return [one for one in Loader(places).repository.get_sources() if one.provider == "user"] if places else []


def _own_options(places: Places, group: str) -> list[str]:
    holders = (source for source in _own_sources(places) if source.is_group(group))
    return sorted({option for source in holders for option in source.list(group, ObjectType.CONFIG)})


def _own_file(places: Places, path: str) -> ConfigSource | None:
    return next((source for source in _own_sources(places) if source.is_config(path)), None)


def _content(places: Places, path: str, shipped: Collection[str]) -> Iterator[Override]:
    try:
        repository, source = Loader(places).repository, _own_file(places, path)
        repository.sources = [source] if source else repository.sources
        file = repository.load_config(path)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise LadleError(f"Cannot read the config {path}: {' '.join(str(error).split())}") from error
    if file is None:
        raise LadleError(f"There is no config {path} in {', '.join(places)}.")
    group = path.rpartition("/")[0]
    for entry in (entry for entry in file.defaults_list or () if not entry.is_self()):
        if option := getattr(entry, "value", None):
            yield from with_files_spelled_out(
                [Override(str(getattr(entry, "group", "")).lstrip("/"), option)], places, shipped
            )
        elif included := getattr(entry, "path", None):
            yield from _content(places, included[1:] if included.startswith("/") else f"{group}/{included}", shipped)
    content: Config = check(path, OmegaConf.to_container(file.config), Config)
    if (package := file.header["package"] or group) == "_global_":
        yield from _leaves(content, "")
    else:
        yield Override(package.replace("/", "."), content, "+")


def _leaves(content: Config, prefix: str) -> Iterator[Override]:
    for key, value in content.items():
        if isinstance(value, dict) and value and key != "hydra":
            yield from _leaves(value, f"{prefix}{key}.")
        elif value != {}:
            yield Override(f"{prefix}{key}", value)
