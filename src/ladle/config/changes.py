"""Decide what may differ between the config that a run began with and the one that it resumes with."""

import os
from pathlib import Path

from ladle import code_files, migrations
from ladle.config.effects import is_among, refuse_idle_keys
from ladle.config.overrides import Config, Override, apply, flat
from ladle.config.own_module import is_own_module
from ladle.config.recipes import groups
from ladle.config.request import logger_section
from ladle.errors import LadleError, listed
from ladle.files import is_url
from ladle.user_code import TARGET, identity

# These may change, because the data that they lead to is checked against the run's record.
PATH_KEYS = ("data.path", "data.root", "data.label", "data.pairs", "data.encoding", "data.sheet")
RUNTIME_CALLBACKS = ("checkpoint", "scalars", "progress", "histograms", "gradient_norms", "tiles", "curves")
# These say where and how a run is carried out and watched. A requeued job may have other values.
RUNTIME_KEYS = (
    *(*PATH_KEYS, "run.*", "trainer.accelerator", "trainer.devices", "logger.*"),
    *("trainer.sized_for", "trainer.num_nodes", "trainer.profiler*", "trainer.detect_anomaly"),
    *(f"callbacks.{name}.*" for name in RUNTIME_CALLBACKS),
)
# The saved weights, optimizer state or best score would mean something else with another value.
FIXED = (
    *(
        "recipe",
        "net.*",
        "data.*",
        "*.name",
        "task.monitor",
        "task.judge",
        "*init.*",
        "teacher.path",
        "members.*.net.*",
    ),
    *("optim._target_", "trainer.overfit_batches", "trainer.limit_val_batches", "trainer.limit_test_batches"),
    *("*optim.groups.*.match", "*optim.groups.*.frozen", "*losses.*._target_"),
)
NOT_FIXED = (*PATH_KEYS, "logger.*", "data.per_identity", "data.batch_size", "data.balance", "schedule.name")
# The checkpoint would silently overrule a new argument, such as a learning rate.
FIXED_FOR_OWN_MODULE = ("recipe", "seed", "task.*", "model.*", "data.*")
FREE_FOR_OWN_MODULE = ("data.*path", "data.*root", "data.*dir", "data.num_workers", "data.pin_memory")


def _differences(before: Config, after: Config) -> dict[str, str]:
    old, new = dict(flat(before)), dict(flat(after))
    return {
        key: f"{key} was {old.get(key)!r} and is now {new.get(key)!r}"
        for key in old | new
        if identity(old.get(key)) != identity(new.get(key))
    }


def training_changes(before: Config, after: Config) -> dict[str, str]:
    """Return the differences that would change the trained model, in words, by key."""
    return {key: words for key, words in _differences(before, after).items() if not is_among(key, RUNTIME_KEYS)}


def refuse_fixed(before: Config, after: Config) -> None:
    differences = _differences(before, after)
    if list(before.get("members", ())) != list(after.get("members", ())):
        raise LadleError("A resume cannot change a plan's members. Start a new run.")
    keys, free = (FIXED_FOR_OWN_MODULE, FREE_FOR_OWN_MODULE) if is_own_module(before) else (FIXED, NOT_FIXED)
    if fixed := [words for key, words in differences.items() if is_among(key, keys) and not is_among(key, free)]:
        raise LadleError(f"A resume cannot change this: {listed(fixed, 3)}. Start a new run.")


def with_absolute_paths(config: Config) -> Config:
    """Return the config with absolute paths, so that the run can be resumed from any directory."""
    values = dict(flat(config))
    # These may also name an array, a file that lies with the data, or one on the hub.
    files = ["data.label", "data.pairs", "data.detector", *(["net.path"] if values.get("net.name") == "onnx" else [])]
    files = [key for key in files if _is_file(str(values.get(key)))]
    if (judge := values.get("task.judge")) and Path(str(judge)).expanduser().is_dir():
        files.append("task.judge")
    keys = ["run.dir", "data.path", "data.root", "data.splits", "data.encoder", "init.path", "teacher.path", *files]
    keys = ["run.dir"] if is_own_module(config) else keys  # Only the user's code knows which arguments are paths.
    paths = {key: values[key] for key in keys if values.get(key) and isinstance(values[key], str)}
    if paths.get("data.splits") == "none":
        del paths["data.splits"]
    absolute = [
        Override(key, str(Path(path).expanduser().absolute())) for key, path in paths.items() if not is_url(path)
    ]
    return code_files.moved(apply(config, absolute, resolve=False), lambda file: file.expanduser().absolute())


def _is_file(text: str) -> bool:
    return os.path.isfile(os.path.expanduser(text))  # noqa: PTH111, PTH113  # Unlike a Path, these take any length.


def overridden(saved: Config, overrides: list[Override]) -> Config:
    for choice in (override for override in overrides if override.key == "logger"):
        saved = {**saved, "logger": logger_section(choice)}
    overrides = [override for override in overrides if override.key != "logger"]
    for override in overrides:
        if override.key in groups():
            now = saved.get(override.key, {}).get("name")
            change = f" from {now} to {override.value}" if now else ""
            raise LadleError(f"A resume cannot switch {override.key}{change}. It takes values, such as optim.lr=0.001.")
        if override.is_for_hydra or override.key == "run.budget" or str(override) == "optim.lr=auto":
            raise LadleError(f"{override} is for a new run, and not for a resume.")
        if override.key == "run.dir":
            raise LadleError("A run resumes in its own folder. Move or copy the folder first.")
    refuse_idle_keys(saved, overrides)
    config = with_absolute_paths(apply(saved, overrides))
    refuse_fixed(saved, config)
    return config


def closest(candidates: list[Config], saved: Config) -> Config:
    """Return the candidate that a saved config came from, or else the one that differs from it least."""
    return min(candidates, key=lambda one: len(training_changes(saved, one)))


def config_for_rerun(folder: Path, saved: Config, requested: Config) -> Config:
    """Return the config with which to go on when a `train` command is given again."""
    if not (folder / "run.json").exists():  # It was killed while it was being set up.
        return apply(saved, [Override(key, value) for key, value in flat(requested) if key == "data.path"])
    first = migrations.read(folder, "run")["requested"]
    if (differences := training_changes(first, requested)) and training_changes(saved, requested):
        raise LadleError(
            f"{folder} holds a run with another config: {listed(differences.values(), 3)}. "
            "Choose another run.dir, or change it with `ladle resume`."
        )
    # The data's place and the devices are always this command's. Of the rest, only what differs from the first
    # command is taken, since the saved config may have been stretched or overridden since.
    new = {*_differences(first, requested), "data.path", "data.root", "trainer.accelerator", "trainer.devices"}
    saved["logger"] = saved["logger"] if first["logger"] == requested["logger"] else requested["logger"]
    taken = [k for k, _ in flat(requested) if k.endswith(TARGET) or (k in new and is_among(k, RUNTIME_KEYS))]
    return apply(saved, [Override(key, value) for key, value in flat(requested) if key in taken])
