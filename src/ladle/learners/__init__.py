"""A learner is fitted on the training rows, and leaves a net that predicts. It resumes from its folder.

The kinds are gradient descent with Lightning, a solved head, boosted trees, the anomaly task's memory, and none.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

import torch
from torch import nn

from ladle.core.data import TaskData
from ladle.core.extras import ExtraMetrics
from ladle.core.task import checked_monitor
from ladle.core.trainer_settings import TrainerSettings
from ladle.data import Spec
from ladle.errors import LadleError
from ladle.files import Json
from ladle.inference import Chunker, Model, Scores, pass_size
from ladle.loggers import Loggers
from ladle.nets import Net
from ladle.nets.heads import HeadedNet
from ladle.nets.layers import evaluating
from ladle.seeding import reseed
from ladle.settings import check
from ladle.tensors import Batch, Dataset
from ladle.tensors.batches import concatenated

Data = TypeVar("Data", bound=TaskData, covariant=True)
TIMED_ITEMS = 64


def seconds_per_item(net: Net, data: Dataset, device: torch.device) -> float:
    """Return how long a net takes to answer for an item, going by one pass. It is 0 for a net that takes no items."""
    if not net.defines("embed"):
        return 0
    size = pass_size(data.codec, device)
    inputs, apply = data.examples(min(size, TIMED_ITEMS) if device.type == "cpu" else size), Chunker(device, size)
    with evaluating(net.to(device)):
        apply(answer := net if isinstance(net, HeadedNet) else net.embed, inputs[:1])  # The first call sets things up.
        start = time.monotonic()
        apply(answer, inputs)
        seconds = time.monotonic() - start
    net.cpu()
    return seconds / len(inputs)


class Learner(ABC, Generic[Data]):
    """A subclass builds `net` and checks its settings in its constructor, which writes nothing."""

    uses_ranks: ClassVar[bool] = False  # Whether several processes can share the training.
    takes_steps: ClassVar[bool] = False  # Whether it trains by gradient descent.
    code: Json = {}  # It names the user's module, if only that can build the net again.
    net: Net
    spec: Spec
    state: nn.Module  # It holds the net, and whatever else is learnt beside it.

    def __init__(self, config: Json, data: Data, monitors: Mapping[str, int]) -> None:
        self.config, self.data = config, data
        self.metrics = ExtraMetrics(check("metrics", config["metrics"], Json))
        self.monitors = self.metrics.signs_beside(monitors)
        self.monitor = checked_monitor(
            check("task.monitor", config["task"].get("monitor", "auto"), str), self.monitors, data
        )

    @abstractmethod
    def train(self, folder: Path, loggers: Loggers) -> None:
        """Learn from the training rows, going on from whatever the folder holds. Each rank calls it."""

    @abstractmethod
    def restore(self, folder: Path, last: bool = False) -> Json:
        """Put what `train` has learnt into `net`, maybe in another process, and return entries for the results.

        With `last`, it is the latest state, even if an earlier one was better.
        """

    def prepare(self) -> None:
        """Compute beforehand, with all ranks, what each would otherwise compute for itself in `train`."""

    def refit(self, model: Model) -> Json:
        """Have the calibrated model learn from the validation rows too, if that is cheap, and return more results."""
        return {}

    def require_sound(self, model: Model) -> None:
        """Raise if the training has gone wrong."""

    def check(self) -> None:
        """Raise if the fit cannot be carried out on these devices. It is called before anything is written."""

    def announce(self, folder: Path) -> None:
        """Say what is about to be trained, and where."""

    def check_resume(self, folder: Path, has_model: bool, is_finished: bool) -> None:
        """Raise if the fit cannot go on from its folder, and otherwise say from where it does."""

    def on_net_loaded(self) -> None:
        """Update whatever depends on `net`, after initial weights have been loaded into it."""

    def seconds_per_item(self) -> float:
        """Return how long the net takes to answer for an item."""
        return seconds_per_item(self.net, self.data.dataset, torch.device(self.settings.device_type))

    def seconds_per_step(self, seconds: float) -> float:
        """Train for about so many seconds, and return how long a step takes. The learner is of no further use."""
        raise NotImplementedError

    def values(self, batch: Batch) -> Batch:
        """Return the values that the user's metrics can name, beside the batch's own."""
        return {"output": self.net(batch["input"])}

    @property
    def first_step(self) -> int:
        """The gradient step at which it starts."""
        return 0

    @property
    def total_steps(self) -> int:
        """The gradient step at which it ends."""
        return 0

    @property
    def settings(self) -> TrainerSettings:
        return TrainerSettings.read(self.config["trainer"])

    @torch.no_grad()
    def own_metrics(self, split: str) -> dict[str, float]:
        """Return the user's metrics on a split."""
        if not self.metrics.by_name or split not in self.data.dataset.splits:
            return {}
        self.state.eval().to(cpu := torch.device("cpu"))
        reseed(cpu, self.config["seed"], 0)
        each = [self.metrics.arguments(self.state, self.values, batch) for batch in self.data.whole(split, cpu)]
        return self.metrics.scores(concatenated(each))

    def results(self, val: Scores, seconds: float = 0.0, steps: int = 0, selected_step: int = 0) -> Json:
        """Return the entries of `results.json` that every learner has. Only gradient descent has steps."""
        return {
            "steps": steps,
            "train_seconds": round(seconds, 2),
            "monitor": self.monitor,
            "higher_is_better": self.monitors[self.monitor] > 0,
            "selected_step": selected_step,
            "counts": self.data.dataset.counts(),
            "val": val,
        }


class Untrained(Learner[Data]):
    """Take a pretrained net as it comes, because the data is too small to learn from."""

    def __init__(self, config: Json, data: Data, monitors: Mapping[str, int], net: Net) -> None:
        super().__init__(config, data, monitors)
        self.net, self.spec, self.state = net, data.spec, nn.ModuleDict({"net": net})

    def train(self, folder: Path, loggers: Loggers) -> None:
        """There is nothing to learn."""

    def restore(self, folder: Path, last: bool = False) -> Json:
        return self.results({})

    def check_resume(self, folder: Path, has_model: bool, is_finished: bool) -> None:
        if is_finished:
            raise LadleError("This run's data is too small to train on, so it has no training to change.")
