"""Decide how many GPUs a general recipe sizes itself for."""

import os
from pathlib import Path
from typing import Literal

import yaml

from ladle import migrations
from ladle.config.overrides import Config
from ladle.settings import Whole, check


def gpus_to_size_for(config: Config) -> int:
    """Return the GPU count to size for. A resumed run keeps its own, and `init.path` keeps its CPU or GPU sizes."""
    if (asked := check("trainer.sized_for", config["trainer"]["sized_for"], Whole | Literal["auto"])) != "auto":
        return asked
    if config["run"]["resume"] == "auto" and (earlier := _saved_sized_for(config["run"]["dir"])) is not None:
        return earlier
    if path := config["init"]["path"]:
        parent = Path(str(path)).expanduser()
        return (
            max(1, _available_gpus(config["trainer"]))
            if any(map(_saved_sized_for, (parent, *parent.parents[:2])))
            else 0
        )
    return _available_gpus(config["trainer"])


def _saved_sized_for(folder: object) -> int | None:
    try:
        return int(migrations.read_config(Path(str(folder)).expanduser())["trainer"]["sized_for"])
    except (OSError, TypeError, ValueError, KeyError, yaml.YAMLError):
        return None


def _available_gpus(trainer: Config) -> int:
    import torch

    if trainer["accelerator"] == "cpu" or not torch.cuda.is_available():
        return 0
    own = trainer["devices"] if isinstance(trainer["devices"], int) and trainer["devices"] > 0 else None
    # Ranks that torchrun or srun has started may be on several machines.
    ranks = os.environ.get("WORLD_SIZE") or os.environ.get("SLURM_STEP_NUM_TASKS") or os.environ.get("SLURM_NTASKS")
    is_rank = "SLURM_PROCID" in os.environ or "LOCAL_RANK" in os.environ
    return max(own or torch.cuda.device_count(), int(ranks) if ranks and is_rank else 1)
