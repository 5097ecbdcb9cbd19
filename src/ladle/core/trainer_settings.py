"""Read the `trainer` section, and work out a run's length from it."""

import math
from dataclasses import asdict, dataclass, fields
from typing import Annotated, Literal, Self

from annotated_types import Gt, Le

from ladle.core.devices import Devices
from ladle.errors import LadleError
from ladle.interval import Interval
from ladle.settings import Count, Section, Whole, build

Batches = Count | Annotated[float, Gt(0), Le(1)]  # A number of them, or a share.


@dataclass(frozen=True, kw_only=True)
class TrainerSettings(Devices):
    max_epochs: Count | None
    max_steps: Count | None
    min_steps: Whole
    val_every: str
    compile: bool
    sized_for: Whole | Literal["auto"]
    # Of Lightning's arguments, Ladle carries these out by itself, since the run's length and splits depend on them.
    fast_dev_run: bool | Whole = False
    limit_train_batches: Batches = 1.0
    limit_val_batches: Batches = 1.0
    limit_test_batches: Batches = 1.0
    overfit_batches: Batches | Literal[0] | None = None
    min_epochs: Whole | None = None
    num_nodes: Count | None = None
    lightning: Section  # These are the remaining keys, which go to Lightning's Trainer.

    @classmethod
    def read(cls, section: Section) -> Self:
        own = [field.name for field in fields(cls) if field.name != "lightning"]
        values = {key: value for key, value in section.items() if key in own}
        others = {key: value for key, value in section.items() if key not in own}
        for split in ("val", "test"):
            if values.get(f"limit_{split}_batches") == 0:
                raise LadleError(
                    f"trainer.limit_{split}_batches=0 cannot be used: a run picks its model on validation data, and "
                    "then tests it. Use 1 to make that quick, or data.folds to train on every item."
                )
        return build(cls, "trainer", values | asdict(Devices.of(section)) | {"lightning": others})

    def __post_init__(self) -> None:
        if self.max_epochs is None and self.max_steps is None:
            raise LadleError("The run has no length. Set trainer.max_epochs or trainer.max_steps.")
        Interval.parse("trainer.val_every", self.val_every)

    @property
    def split_limits(self) -> dict[str, float]:
        """The limit of each split that is cut down, as a number of batches or as a share."""
        limits = {"val": self.limit_val_batches, "test": self.limit_test_batches}
        if self.overfit_batches:
            limits["train"] = self.overfit_batches
        if self.fast_dev_run:
            limits |= dict.fromkeys(("val", "test"), int(self.fast_dev_run))
        return {split: limit for split, limit in limits.items() if isinstance(limit, int) or limit < 1}

    def steps_per_epoch(self, batches: int) -> int:
        limit = self.limit_train_batches
        return min(batches, limit) if isinstance(limit, int) else max(1, int(batches * limit))

    def total_steps(self, steps_per_epoch: int) -> int:
        by_epochs = (self.max_epochs or math.inf) * steps_per_epoch
        return int(min(self.max_steps or math.inf, by_epochs, self.fast_dev_run or math.inf))

    def val_steps(self, steps_per_epoch: int) -> int:
        return Interval.parse("trainer.val_every", self.val_every).steps(steps_per_epoch)
