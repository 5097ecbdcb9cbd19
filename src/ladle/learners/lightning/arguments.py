"""Pass Lightning's own keys of `trainer` on to the Trainer, or refuse them and name Ladle's key instead."""

import inspect
from collections.abc import Collection
from pathlib import Path
from types import ModuleType

import pytorch_lightning as pl

from ladle import user_code
from ladle.errors import LadleError, unknown
from ladle.files import Json
from ladle.settings import Section, defaults

MANUAL = "Ladle's tasks optimize manually"
REFUSED = {
    "accumulate_grad_batches": f"{MANUAL}. Use optim.accumulate, which takes data.batch_size in parts",
    "gradient_clip_val": f"{MANUAL}. Use optim.clip",
    "gradient_clip_algorithm": f"{MANUAL}. optim.clip clips the norm",
    "check_val_every_n_epoch": "validation goes by steps, to resume exactly. Use trainer.val_every=2epochs",
    "val_check_interval": "validation goes by steps, to resume exactly. Use trainer.val_every=500steps",
    "log_every_n_steps": "one key sets that for metrics.csv and all loggers. Use callbacks.scalars.every=50steps",
    "logger": "loggers have a section of their own. Use logger=wandb, or logger.NAME._target_",
    "callbacks": "callbacks have a section of their own. Use callbacks.NAME._target_",
    "default_root_dir": "everything goes into the run's folder. Use run.dir",
    "enable_checkpointing": "the model comes from the best checkpoint. callbacks.checkpoint.keep=0 keeps fewer",
    "barebones": "a run needs its callbacks. Use callbacks=minimal",
    "use_distributed_sampler": "each rank takes its slice of every batch. data.batch_size is that of all ranks",
    "reload_dataloaders_every_n_epochs": "data is decoded once, and batches follow from the step. Use augment",
    "limit_predict_batches": "training predicts nothing. Use `ladle predict`",
    "model_registry": "the model is a folder in the run. logger.wandb.log_model=true uploads it",
}
PROFILERS = {"simple": "SimpleProfiler", "advanced": "AdvancedProfiler", "pytorch": "PyTorchProfiler"}
DDP_NAMES = ("auto", "ddp", "ddp_find_unused_parameters_true", "ddp_find_unused_parameters_false")


def check_arguments(arguments: Section, refused: Collection[str] = REFUSED) -> None:
    own_keys, accepted = defaults("trainer/auto"), list(inspect.signature(pl.Trainer).parameters)
    for key in arguments:
        if key in refused:
            raise LadleError(f"trainer.{key} cannot be used: {REFUSED[key]}.")
        if key not in accepted:
            raise unknown("key", f"trainer.{key}", (f"trainer.{name}" for name in (*own_keys, *accepted)))
    if isinstance(profiler := arguments.get("profiler"), str) and profiler not in PROFILERS:
        raise unknown("trainer.profiler", profiler, PROFILERS)
    if not isinstance(strategy := arguments.get("strategy", "auto"), dict) and strategy not in DDP_NAMES:
        raise _other_strategy(strategy)


def _other_strategy(name: object) -> LadleError:
    return LadleError(
        f"trainer.strategy={name} cannot be used: Ladle starts the ranks itself, and each holds the whole net. "
        "trainer.devices=N gives DDP, and accumulating gradients saves memory."
    )


def created(arguments: Section, run: Path, package: ModuleType = pl) -> Json:
    """Return the arguments as the Trainer takes them. `strategy` stays only if it is an object."""
    made = {key: user_code.created(value, f"trainer.{key}") for key, value in arguments.items()}
    if isinstance(name := made.get("profiler"), str):
        made["profiler"] = getattr(package.profilers, PROFILERS[name])(dirpath=run, filename="profile")
    if not isinstance(strategy := made.pop("strategy", "auto"), str | package.strategies.DDPStrategy):
        raise _other_strategy(type(strategy).__name__)
    if not isinstance(made.get("plugins", []), list):
        made["plugins"] = [made["plugins"]]
    return made if isinstance(strategy, str) else made | {"strategy": strategy}
