"""A run's callbacks: Ladle's own, and any that the user adds."""

from collections.abc import Callable

import pytorch_lightning as pl
from pytorch_lightning import callbacks as stock
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from ladle import user_code
from ladle.callbacks.curves import Curves
from ladle.callbacks.divergence import DivergenceGuard
from ladle.callbacks.early_stopping import EarlyStopping
from ladle.callbacks.gradient_norms import GradientNorms
from ladle.callbacks.histograms import Histograms
from ladle.callbacks.progress import Progress
from ladle.callbacks.scalars import Scalars
from ladle.callbacks.tiles import Tiles
from ladle.config.overrides import Config
from ladle.core import Loggers, TaskModule
from ladle.errors import LadleError, unknown
from ladle.settings import Section, build, check
from ladle.training.checkpoints import Checkpoints

REFUSED = {
    stock.BaseFinetuning: "it regroups the optimizer, which a resume cannot follow. Use optim.groups with from_epoch",
    stock.BasePredictionWriter: "training predicts nothing. Use `ladle predict`",
    stock.BatchSizeFinder: "data.batch_size is part of the recipe. optim.accumulate makes any batch fit",
    stock.GradientAccumulationScheduler: "Ladle's tasks optimize manually. Use optim.accumulate",
    stock.LearningRateFinder: "Ladle's schedule sets the rate on every step. Use optim.lr=auto",
    stock.ModelPruning: "the best checkpoint may be from before the pruning, and a resume would lose its masks",
    stock.StochasticWeightAveraging: (
        "it needs automatic optimization, and its average is never validated. "
        "Use pytorch_lightning.callbacks.WeightAveraging, which averages alike"
    ),
}


def callbacks(config: Config, loggers: Loggers) -> list[pl.Callback]:
    """In the order in which they have to act: the guard before anything is recorded, and checkpoints last."""
    kinds: dict[str, tuple[Callable[..., pl.Callback], *tuple[object, ...]]] = {
        "scalars": (Scalars, loggers),
        "histograms": (Histograms, loggers),
        "gradient_norms": (GradientNorms, loggers),
        "tiles": (Tiles, loggers),
        "curves": (Curves, loggers),
        "progress": (Progress,),
        "early_stopping": (EarlyStopping,),
        "checkpoint": (Checkpoints, loggers.folder),
    }
    sections = config["callbacks"]
    for name in kinds:
        if any(user_code.targets(sections[name])):
            raise LadleError(f"callbacks.{name} is Ladle's own. Give yours another name, such as callbacks.my_{name}.")
    *built_in, last = (
        build(kind, f"callbacks.{name}", sections[name], *given) for name, (kind, *given) in kinds.items()
    )
    own: list[pl.Callback] = []
    for name, section in ((name, section) for name, section in sections.items() if name not in kinds):
        if not any(user_code.targets(section)):
            raise unknown("callback", name, kinds)
        own += [
            _own(one, f"callbacks.{name}", loggers) for one in (section if isinstance(section, list) else [section])
        ]
    return [DivergenceGuard(), *built_in, *([RateFirst(), *own] if own else []), last]


def _own(section: Section, key: str, loggers: Loggers) -> pl.Callback:
    target = user_code.resolve(str(check(key, section, Section).get(user_code.TARGET)), key)
    kind = target if isinstance(target, type) else type(target)
    for refused, why in REFUSED.items():
        if issubclass(kind, refused):
            raise LadleError(f"{kind.__name__} cannot be used: {why}.")
    try:
        return check(key, user_code.create(section, key, dirpath=loggers.folder / "lightning"), pl.Callback)
    except MisconfigurationException as error:
        raise LadleError(f"{key}: {error}") from error


class RateFirst(pl.Callback):
    """The module sets a step's learning rate after the callbacks' hooks, where those that read it would lag a step."""

    def on_train_batch_start(self, trainer: pl.Trainer, module: TaskModule, *_: object) -> None:  # type: ignore[override]
        module.set_learning_rate()
