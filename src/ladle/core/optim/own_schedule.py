"""Let `schedule._target_` name any torch scheduler.

It drives a stand-in optimizer, whose rate is then shared out to the real groups. A resume replays it from the start, so
it has no state to save, and serves a GAN's two optimizers like any of Ladle's schedules.
"""

import inspect
import warnings
from collections.abc import Sequence
from typing import Literal

import torch
from torch.optim.lr_scheduler import CyclicLR, LRScheduler, OneCycleLR, ReduceLROnPlateau

from ladle import user_code
from ladle.core.optim.schedule import Schedule
from ladle.errors import LadleError
from ladle.files import Json
from ladle.settings import Section, check, defaults


class OwnSchedule(Schedule):
    def __init__(self, section: Section, lr: float) -> None:
        values = {**defaults("schedule/own"), **section}
        self.section = {key: value for key, value in values.items() if key not in ("name", "interval", "_partial_")}
        self.lr, interval = lr, check("schedule.interval", values["interval"], Literal["auto", "step", "epoch"])
        probe = self._start(total=100)
        self.on_plateau = isinstance(probe, ReduceLROnPlateau)
        self.by_step = isinstance(probe, OneCycleLR | CyclicLR) if interval == "auto" else interval == "step"
        self._scheduler, self._position = probe, (-1, 0)  # The total that it was made for, and its own step.

    def _start(self, total: int, sign: int = -1) -> LRScheduler:
        optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], self.lr)
        offered = {"total_steps": total, "T_max": total, "max_lr": self.lr, "mode": "max" if sign > 0 else "min"}
        try:
            return check("schedule._target_", _created(self.section, optimizer, offered), LRScheduler)
        except (ValueError, TypeError) as error:
            raise LadleError(f"{self.section[user_code.TARGET]} refuses its settings: {error}") from error

    def __call__(self, step: int, total: int, per_epoch: int = 1) -> float:
        if self.on_plateau:
            return 1.0
        if not self.by_step:
            step, total = step // per_epoch, -(-total // per_epoch)
        if self._position[0] != total or self._position[1] > step:
            self._scheduler, self._position = self._start(total), (total, 0)
        if step > self._position[1]:
            with warnings.catch_warnings(action="ignore"):  # torch warns that the optimizer has not stepped.
                for _ in range(step - self._position[1]):
                    self._scheduler.step()
            self._position = total, step
        return self._scheduler.optimizer.param_groups[0]["lr"] / self.lr

    def cycle_momentum(self, groups: Sequence[Json]) -> None:
        stand_in = self._scheduler.optimizer.param_groups[0]
        if "max_momentum" in stand_in:
            for group in groups:
                if "betas" in group:
                    group["betas"] = stand_in["momentum"], *group["betas"][1:]
                elif group.get("momentum"):
                    group["momentum"] = stand_in["momentum"]

    def plateau_factor(self, factor: float, stale: int, scores: Sequence[float], sign: int) -> float:
        if not self.on_plateau:
            return 1.0
        scheduler = self._start(1, sign)
        assert isinstance(scheduler, ReduceLROnPlateau)
        for score in scores:
            scheduler.step(score)
        return scheduler.optimizer.param_groups[0]["lr"] / self.lr


def _created(section: Section, optimizer: torch.optim.Optimizer, offered: Json) -> object:
    """Create a scheduler for the optimizer. Nested ones, as in `SequentialLR`, get the optimizer too."""
    section = {key: value for key, value in section.items() if key != "_partial_"}
    if "schedulers" in section:
        section["schedulers"] = [_created(inner, optimizer, offered) for inner in section["schedulers"]]
    target = user_code.resolve(check("schedule._target_", section.get(user_code.TARGET), str), "schedule")
    if "patience" not in inspect.signature(target).parameters:  # CyclicLR means another thing by `mode`.
        offered = {key: value for key, value in offered.items() if key != "mode"}
    return user_code.create(section, "schedule", optimizer=optimizer, **offered)
