"""`ladle train` as a Hydra app: one job function, which Hydra runs once, or gives to its sweeper and launcher."""

import contextlib
import copy
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, cast

from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from ladle.config.hydra_api import PRIMARY, Hydra, Loader, composed, register, words_of
from ladle.config.overrides import TEXT_KEYS, Override, by_grammar, for_sweeper, parse, values_of
from ladle.config.recipes import groups, recipe_names
from ladle.config.request import Request
from ladle.errors import LadleError
from ladle.process import starting_up

UNSET = "."  # As `hydra.run.dir` or `hydra.sweep.dir`.


@dataclass(frozen=True)
class App:
    """Only the swept words pass through Hydra's sweeper. The others reach each job as they were typed."""

    fixed: list[Override]
    swept: list[str]
    config: DictConfig  # Hydra's own settings, beside as much of a job's config as needs no data.
    trust_code: bool

    @classmethod
    def of(cls, words: Sequence[str], multirun: bool, trust_code: bool = False) -> Self:
        fixed, swept = [], []
        for word in words:
            if len(values := values_of(word, sweep=multirun)) == 1:
                fixed += values
            elif values[0].is_for_hydra:
                raise LadleError(f"'{word}' has several values, and Hydra's own settings cannot be swept.")
            else:
                swept.append(for_sweeper(word, values))
        request = _first_valid_job(fixed, swept)
        config = copy.deepcopy(composed(*request.to_hydra(), request.places))
        config.hydra.runtime.cwd = str(Path.cwd())
        _expose_for_interpolation(config, request.values)
        if config.hydra.job.chdir:
            raise LadleError("hydra.job.chdir would change what the paths mean. Files go to run.dir without it.")
        if multirun:
            config.hydra.mode = RunMode.MULTIRUN
        return cls(fixed, swept, config, trust_code)

    @property
    def is_sweep(self) -> bool:
        return self.config.hydra.mode == RunMode.MULTIRUN

    @property
    def hydra(self) -> Hydra:
        return Hydra("ladle", cast(ConfigLoader, _JobLoader(self.config)))

    def run(self) -> int:
        """Returns the exit code."""
        if self.is_sweep:
            from ladle.runs.sweep import sweep

            return sweep(self)
        parse(self.swept)  # It refuses them.
        if "BasicLauncher" not in self.config.hydra.launcher._target_:
            raise LadleError("Hydra uses a launcher only for a sweep, even of one job. Add -m.")
        errors: list[Exception] = []

        def job(_: DictConfig) -> float | None:
            try:
                folder = self.config.hydra.run.dir
                return self.train([] if folder == UNSET else [Override("run.dir", folder)])
            except Exception as error:  # Hydra would report it in its own words too.
                errors.append(error)
                return None

        self.hydra.run(PRIMARY, job, [], with_log_configuration=False)
        if errors:
            raise errors[0]
        return 0

    def train(self, own: Sequence[Override], wandb_group: str | None = None) -> float | None:
        """The job function. It returns the validation score that `task.monitor` names."""
        began, request = time.monotonic(), Request.of([*self.fixed, *own])
        loggers = request.config["logger"]  # It is composed before the slow import, so a mistake is answered at once.
        if wandb_group and loggers.get("wandb", {}).get("group", "") is None:
            request = replace(request, values=[*request.values, Override("logger.wandb.group", wandb_group)])
        with starting_up():
            from ladle.runs.lifecycle import start

        run = start(request, None, self.trust_code, began)
        return run.results["val"].get(run.results["monitor"])

    def samples(self) -> Iterator[list[Override]]:
        """Some of a sweep's jobs."""
        params = OmegaConf.select(self.config, "hydra.sweeper.params") or {}
        return _samples(self.fixed, [*(f"{key}={value}" for key, value in params.items()), *self.swept])

    def in_folder(self, folder: str) -> Self:
        config = copy.deepcopy(self.config)
        config.hydra.sweep.dir = folder.replace("${", r"\${")
        return replace(self, config=config)


def _samples(fixed: list[Override], swept: list[str]) -> Iterator[list[Override]]:
    """The jobs with each word's first value, its second, and so on."""
    values = [by_grammar(word) for word in swept]
    for place in range(max(map(len, values), default=1)):
        yield [*fixed, *(own[place % len(own)] for own in values)]


def _first_valid_job(fixed: list[Override], swept: list[str]) -> Request:
    for job in _samples(fixed, swept):
        with contextlib.suppress(LadleError):
            return Request.of(job)
    return Request.of(next(_samples(fixed, swept)))


def _expose_for_interpolation(config: DictConfig, overrides: Sequence[Override]) -> None:
    """Put values where Hydra's settings can interpolate them, as in `hydra.sweep.subdir=${seed}`. Jobs check them."""
    for override in overrides:
        is_text = override.key in TEXT_KEYS and isinstance(override.value, str)
        if override.key in groups() and isinstance(override.value, str):
            config.hydra.runtime.choices[override.key] = override.value
        elif override.sign != "~":
            with contextlib.suppress(OmegaConfBaseException):
                value = override.value.replace("${", r"\${") if is_text else override.value
                OmegaConf.update(config, override.key, value, force_add=True)


def job_overrides(words: Sequence[str]) -> list[Override]:
    """From a sweeper. Optuna's takes the quotes off a path."""
    return [(by_grammar(word) if word.endswith("'") else values_of(word, sweep=False))[0] for word in words]


class _JobLoader:
    """What Hydra composes for a job is the app's config with the job's words. It never fails, so no sweep ends here."""

    def __init__(self, config: DictConfig) -> None:
        sources = config.hydra.runtime.config_sources
        self.config, self._places = config, tuple(f"{s.schema}://{s.path}" for s in sources if s.provider == "user")

    def __getattr__(self, name: str) -> object:
        """Hydra's own loader does the rest."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(Loader(self._places), name)

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        config = self.load_configuration(PRIMARY, sweep_overrides, RunMode.RUN)
        OmegaConf.copy_cache(from_config=master_config, to_config=config)  # So that `${now:}` is the same in all jobs.
        return config

    def load_configuration(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode, *_: object, **__: object
    ) -> DictConfig:
        config = copy.deepcopy(self.config)
        words = [word for word in overrides if word not in words_of(config.hydra, "hydra")]
        with open_dict(config):
            config.hydra.overrides.task = words
        if run_mode == RunMode.RUN and words:
            _expose_for_interpolation(config, job_overrides(words))
            marks = config.hydra.job.config.override_dirname
            named = sorted(word for word in words if word.lstrip("+~").partition("=")[0] not in marks.exclude_keys)
            config.hydra.job.override_dirname = marks.item_sep.join(named).replace("=", marks.kv_sep)
        return config

    def get_group_options(self, group_name: str, *_: object, **__: object) -> list[str]:
        """Return the options for `glob`. Those such as `own`, which is nothing without a `_target_`, are left out."""
        return [
            option
            for option in Loader(self._places).get_group_options(group_name)
            if option != "own" and (group_name, option) not in (("net", "auto"), ("optim", "none"))
        ]


class _CompletingLoader(Loader):
    def load_configuration(self, config_name: str | None, overrides: list[str], *_: object, **__: object) -> DictConfig:
        """With the keys of whatever can be composed of the words so far."""
        with contextlib.suppress(LadleError):
            return OmegaConf.create(
                Request.of(parse(word for word in overrides if not word.startswith("data."))).config
            )
        return composed("{}", [], ())

    def get_group_options(self, group_name: str, *args: object, **kwargs: object) -> list[str]:
        if group_name == "recipe":
            return recipe_names()
        return super().get_group_options(group_name, *args, **{**kwargs, "overrides": []})  # type: ignore[arg-type]


def complete(words: Sequence[str]) -> None:
    """Hydra's `install=SHELL`, `uninstall=SHELL` and `query=SHELL`. For other verbs, the shell completes files."""
    if any(word.startswith("query=") for word in words):
        program, *rest = os.environ.get("COMP_LINE", "").split(" ")
        if rest[:1] != ["train"]:
            return
        os.environ["COMP_LINE"] = " ".join([program, *(word for word in rest[1:] if word != "--trust-code")])
    register("{}")
    try:
        Hydra("ladle", _CompletingLoader(())).shell_completion(PRIMARY, list(words))
    except ValueError as error:
        raise LadleError(f"{' '.join(str(error).split())}. For example: ladle -sc install=bash") from error


def show_info(what: str, overrides: list[Override]) -> None:
    has_recipe = any(one.key == "recipe" for one in overrides)
    request = Request.of(overrides if has_recipe else [Override("recipe", "classifier"), *overrides])
    recipe, words = request.to_hydra()
    composed(recipe, words, request.places)  # For its messages.
    register(recipe)
    Hydra("ladle", Loader(request.places)).show_info(what, PRIMARY, words)
