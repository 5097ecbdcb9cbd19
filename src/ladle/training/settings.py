"""The `trainer` and `run` sections."""

import math
from dataclasses import dataclass
from typing import Literal

import torch

from ladle.core import Interval
from ladle.errors import LadleError, counted
from ladle.inference import best_device, has_bf16
from ladle.settings import Count, Whole


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    dir: str | None
    resume: Literal["never", "auto"]


@dataclass(frozen=True, kw_only=True)
class TrainerSettings:
    max_epochs: Count | None
    max_steps: Count | None
    min_steps: Whole
    val_every: str
    accelerator: Literal["auto", "cpu", "gpu"]
    devices: Count | Literal["auto"]
    precision: Literal["auto", "fastest", 32, "32", "32-true", "bf16-mixed", "16-mixed"]
    compile: bool

    def __post_init__(self) -> None:
        if self.max_epochs is None and self.max_steps is None:
            raise LadleError("The run has no length. Set trainer.max_epochs or trainer.max_steps.")
        Interval.parse("trainer.val_every", self.val_every)

    def total_steps(self, steps_per_epoch: int) -> int:
        return int(min(self.max_steps or math.inf, (self.max_epochs or math.inf) * steps_per_epoch))

    def val_steps(self, steps_per_epoch: int) -> int:
        return Interval.parse("trainer.val_every", self.val_every).steps(steps_per_epoch)

    @property
    def device_type(self) -> str:
        found = "cpu" if self.accelerator == "cpu" else best_device().type
        if self.accelerator == "gpu" and found == "cpu":
            raise LadleError("A GPU was asked for, and PyTorch finds none. Use trainer=cpu.")
        # Several processes cannot share Apple's GPU.
        return "cpu" if found == "mps" and self.accelerator == "auto" and self.devices != 1 else found

    @property
    def processes(self) -> int:
        """On this machine. `auto` is one for each GPU, or two on the CPU."""
        if self.device_type == "cpu":
            return 2 if self.devices == "auto" else self.devices
        gpus = torch.cuda.device_count() if self.device_type == "cuda" else 1
        if self.devices != "auto" and self.devices > gpus:
            raise LadleError(
                f"trainer.devices={self.devices}, and this process sees {counted(gpus, 'GPU')}. "
                "Lower it, or under SLURM ask for the GPUs with --gres."
            )
        return gpus if self.devices == "auto" else self.devices

    @property
    def lightning_precision(self) -> str:
        if self.precision == "fastest" and self.device_type == "cpu" and has_bf16(torch.device("cpu")):
            return "bf16-mixed"
        if self.precision not in ("auto", "fastest"):
            return str(self.precision)
        if self.device_type != "cuda":
            return "32"
        return "bf16-mixed" if has_bf16(torch.device("cuda")) else "16-mixed"
