"""Several modules of one task, trained side by side on the same batches."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import cast

from torch import Tensor, nn
from torch.optim import Optimizer

from ladle.core.best import BestTracker
from ladle.core.lightning_internals import count_step
from ladle.core.module import Checkpoint, TaskModule
from ladle.core.optimizing import Losses
from ladle.data import Batch, Spec, Stream
from ladle.inference import Scores
from ladle.report import Figure


class PlanModule(TaskModule):
    """Passes each hook on to the members that have started. Its own scores are those of whichever is best.

    Members peak at different steps, so it keeps each one's best weights, and they travel in the checkpoint.
    """

    monitors: dict[str, int] = {}

    def __init__(self, spec: Spec, seed: int, members: dict[str, TaskModule]) -> None:
        super().__init__(spec, None, None, None, seed, "auto")
        self.members, self.first = members, next(iter(members))
        self.monitors = members[self.first].monitors
        self.add_module("net", nn.ModuleList(members.values()))
        self.best_weights: dict[str, dict[str, Tensor]] = {}

    @property
    def default_monitor(self) -> str:
        """Members may train on different losses, which cannot be compared. Then the task's first score ranks them."""
        first = self.members[self.first]
        agreed = all(member.monitor == first.monitor != "loss" for member in self.members.values())
        return first.monitor if agreed or first.asked_monitor else super().default_monitor

    @property
    def main_stream(self) -> Stream:
        """Members share their batches, so the one that needs the most items of a class together decides."""
        return max((member.main_stream for member in self.members.values()), key=lambda stream: stream.unit)

    @property
    def extra_streams(self) -> Mapping[str, Stream]:
        return {name: stream for member in self.members.values() for name, stream in member.extra_streams.items()}

    @property
    def started(self) -> dict[str, TaskModule]:
        return {name: member for name, member in self.members.items() if self.global_step >= member.first_step}

    def ranking(self) -> list[str]:
        """The members that have been validated, the best first."""
        scored = [name for name, member in self.members.items() if member.best_tracker.best]
        return sorted(
            scored, key=lambda name: -self.monitors[self.monitor] * self.members[name].best_tracker.best[self.monitor]
        )

    @property
    def leader(self) -> TaskModule:
        return self.members[(self.ranking() or list(self.members))[0]]

    def compilable(self) -> list[nn.Module]:
        return [part for member in self.members.values() for part in member.compilable()]

    def check_batches(self, stream: Stream, world_size: int) -> None:
        for member in self.members.values():
            member.check_batches(stream, world_size)

    def pictures(self) -> Sequence[Figure]:
        return [replace(one, name=f"{name}/{one.name}") for name, own in self.started.items() for one in own.pictures()]

    def setup(self, stage: str) -> None:
        for member in self.members.values():
            member.trainer = self.trainer  # Lightning does this only for a module's direct children.
            member.setup(stage)

    def configure_optimizers(self) -> list[Optimizer]:
        optimizers: list[Optimizer] = []
        for name, member in self.members.items():
            own = member.configure_optimizers()
            own = own if isinstance(own, list) else [own]
            for group in (group for optimizer in own for group in optimizer.param_groups):
                group["name"] = f"{name}/{group['name']}"
            optimizers += own
        return optimizers

    def on_train_start(self) -> None:
        self.total_steps = int(self.trainer.estimated_stepping_batches)
        for member in self.members.values():
            member.on_train_start()

    def set_learning_rate(self) -> None:
        for member in self.started.values():
            member.set_learning_rate()

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        for member in self.started.values():
            member.on_train_batch_start(batch, batch_idx)
        self.ramped = {f"{name}/{key}": v for name, own in self.started.items() for key, v in own.ramped.items()}
        self.lr = next(iter(self.started.values())).lr

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        each = {name: cast(Losses, member.training_step(batch, batch_idx)) for name, member in self.started.items()}
        # Lightning would count a step for each member, so none of them reports its own.
        count_step(self.trainer)
        return {f"{name}/{key}": value for name, losses in each.items() for key, value in losses.items()}

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        for member in self.members.values():
            if any(own.optimizer is optimizer for own in member.own_optimizers()):
                member.on_before_optimizer_step(optimizer)

    @property
    def _trained(self) -> dict[str, TaskModule]:
        return {name: member for name, member in self.members.items() if self.global_step > member.first_step}

    def on_validation_start(self) -> None:
        for member in self._trained.values():
            member.on_validation_start()

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        for member in self._trained.values():
            member.validation_step(batch, batch_idx)

    def gathered_scores(self) -> Scores:
        each = {name: member.gathered_scores() for name, member in self._trained.items()}
        for name, scores in each.items():
            (member := self.members[name]).record(scores, self.monitor)
            if member.best_tracker.best_step == self.global_step:
                self.best_weights[name] = {
                    key: value.to("cpu", copy=True) for key, value in member.trained_weights().items()
                }
        best = max(each.values(), key=lambda scores: self.monitors[self.monitor] * scores[self.monitor])
        numbers = {f"{name}/{key}": v for name, own in each.items() for key, v in own.items() if isinstance(v, float)}
        return {self.monitor: best[self.monitor], **numbers}

    def outputs(self, batch: Batch) -> Batch:
        return self.leader.outputs(batch)

    def scores(self, outputs: Batch) -> Scores:
        return self.leader.scores(outputs)

    def on_save_checkpoint(self, checkpoint: Checkpoint) -> None:
        super().on_save_checkpoint(checkpoint)
        trackers = {name: asdict(member.best_tracker) for name, member in self.members.items()}
        checkpoint["members"] = {"standings": trackers, "best_weights": self.best_weights}

    def on_load_checkpoint(self, checkpoint: Checkpoint) -> None:
        super().on_load_checkpoint(checkpoint)
        self.best_weights = dict(checkpoint["members"]["best_weights"])
        for name, saved in checkpoint["members"]["standings"].items():
            self.members[name].best_tracker = BestTracker(**copy.deepcopy(saved))
