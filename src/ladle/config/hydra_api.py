"""This file holds all that Ladle needs of Hydra's internals.

`@hydra.main` would parse the command line and compose by itself, which leaves no room for paths as typed or for
candidates. These are the objects behind it. None is global, so Ladle also works inside another Hydra app.
"""

from collections.abc import Sequence
from functools import lru_cache

import yaml
from hydra import __version__, version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ladle.errors import LadleError
from ladle.settings import CONF

__all__ = ["Hydra"]

PRIMARY = "train"
Places = tuple[str, ...]  # The user's folders and packages of config groups.


class Loader(ConfigLoaderImpl):
    def __init__(self, places: Places) -> None:
        if __version__.startswith("1.3"):  # Later ones have no older behaviour to turn off.
            version.setbase("1.3")
        setup_globals()
        search_path = create_config_search_path(str(CONF))
        for place in places:
            search_path.prepend("user", place, anchor=SearchPathQuery(provider="schema"))
        super().__init__(search_path)


def words_of(config: DictConfig, kind: str) -> list[str]:
    """Return the overrides of one kind, `hydra` or `task`, from Hydra's own config, as they were typed."""
    words = OmegaConf.to_container(config.overrides[kind], resolve=False)
    assert isinstance(words, list)
    return words


def register(recipe: str) -> None:
    """Make a recipe, as YAML, the one that `conf/train.yaml` includes."""
    ConfigStore.instance().store("ladle_recipe", yaml.safe_load(recipe), group="recipe", package="_global_")


def composed(recipe: str, words: Sequence[str], places: Places) -> DictConfig:
    """Compose a recipe with overrides. Hydra is slow, so the result is cached and must not be changed.

    The user's files may change, so what involves them is composed anew.
    """
    return (_composed.__wrapped__ if places else _composed)(recipe, tuple(words), places)


@lru_cache
def _composed(recipe: str, words: tuple[str, ...], places: Places) -> DictConfig:
    register(recipe)
    try:
        return Loader(places).load_configuration(PRIMARY, list(words), RunMode.RUN)
    except (HydraException, OmegaConfBaseException, ValueError, yaml.YAMLError) as error:
        why = (str(error) or str(error.__cause__)).partition("\n")[0]
        plugin = " A launcher or a sweeper needs Ladle's extra of its name." if "'hydra/" in why else ""
        raise LadleError(f"Cannot compose the recipe: {why}{plugin}") from error
