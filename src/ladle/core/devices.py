"""Work out a run's devices, processes and precision from its `trainer` section."""

from dataclasses import dataclass, fields
from typing import Literal

import torch

from ladle.distributed import sharing, world
from ladle.errors import LadleError, counted
from ladle.inference import best_device, has_bf16
from ladle.settings import Count, Section, build


@dataclass(frozen=True, kw_only=True)
class Devices:
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"]
    devices: Count | Literal["auto"]
    precision: Literal["auto", "fastest", 32, "32", "32-true", "bf16-mixed", "16-mixed"]

    @staticmethod
    def of(section: Section) -> "Devices":
        values = {field.name: section.get(field.name) for field in fields(Devices)}
        if isinstance(values["devices"], list):
            raise LadleError("trainer.devices is a number of processes. CUDA_VISIBLE_DEVICES picks their GPUs.")
        return build(Devices, "trainer", values | ({"devices": "auto"} if values["devices"] == -1 else {}))

    @property
    def device_type(self) -> str:
        found = "cpu" if self.accelerator == "cpu" else best_device().type
        if self.accelerator not in ("auto", "cpu") and found == "cpu":
            raise LadleError("A GPU was asked for, and PyTorch finds none. Use trainer=cpu.")
        # Several processes cannot share Apple's GPU.
        return "cpu" if found == "mps" and self.accelerator == "auto" and self.devices != 1 else found

    @property
    def processes(self) -> int:
        """The number of processes on this machine. `auto` is one for each GPU, or two on the CPU."""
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
    def ranks(self) -> int:
        """How many processes train together, whether they are running already or are still to be started."""
        return max(world.size(), sharing.available()) if sharing.team else self.processes

    @property
    def lightning_precision(self) -> str:
        if self.precision == "fastest" and self.device_type == "cpu" and has_bf16(torch.device("cpu")):
            return "bf16-mixed"
        if self.precision not in ("auto", "fastest"):
            return str(self.precision)
        if self.device_type != "cuda":
            return "32"
        return "bf16-mixed" if has_bf16(torch.device("cuda")) else "16-mixed"
