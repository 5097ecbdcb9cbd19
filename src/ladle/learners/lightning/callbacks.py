"""Build a run's callbacks: Ladle's own, and any that the user adds."""

from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pytorch_lightning as pl
from pytorch_lightning import callbacks as stock
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from ladle import user_code
from ladle.callbacks.best_score import BestScore
from ladle.callbacks.checkpoints import Checkpoints
from ladle.callbacks.curves import Curves
from ladle.callbacks.divergence import DivergenceGuard
from ladle.callbacks.early_stopping import EarlyStopping
from ladle.callbacks.exact_resume import ExactResume
from ladle.callbacks.gradient_norms import GradientNorms
from ladle.callbacks.histograms import Histograms
from ladle.callbacks.learning_rate import LearningRate
from ladle.callbacks.progress import Progress
from ladle.callbacks.scalars import Scalars
from ladle.callbacks.tiles import Tiles
from ladle.core.data import TaskData
from ladle.errors import LadleError, unknown
from ladle.lightning_packages import package_of
from ladle.loggers import Loggers
from ladle.settings import Section, build, check

if TYPE_CHECKING:
    from ladle.learners.lightning import LightningLearner

Kinds = dict[str, tuple[Callable[..., pl.Callback], *tuple[object, ...]]]  # Each class, with its first arguments.

REFUSED: dict[type, str] = {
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


def callbacks(learner: "LightningLearner[TaskData]", folder: Path, loggers: Loggers) -> list[pl.Callback]:
    """Return the callbacks in order: the divergence guard before anything is recorded, and checkpoints last."""
    module, first_step = learner.module, learner.first_step
    best = BestScore(learner.monitor, learner.monitors[learner.monitor])
    rate = LearningRate(module.optim.lr, module.schedule, best, first_step)
    kinds: Kinds = {
        "scalars": (Scalars, loggers),
        "histograms": (Histograms, loggers),
        "gradient_norms": (GradientNorms, loggers),
        "tiles": (Tiles, loggers),
        "curves": (Curves, loggers),
        "progress": (Progress, best),
        "early_stopping": (EarlyStopping, best),
        "checkpoint": (Checkpoints, folder, best),
    }
    (*built_in, last), own = built(kinds, learner.config["callbacks"], folder, REFUSED)
    return [ExactResume(first_step), DivergenceGuard(), best, rate, learner.ramps, *built_in, *own, last]


def built(
    kinds: Kinds, sections: Section, folder: Path, refused: Mapping[type, str], package: ModuleType = pl
) -> tuple[list[pl.Callback], list[pl.Callback]]:
    """Return Ladle's callbacks of these kinds, and those that the user adds, as callbacks of Lightning's `package`."""
    for name in kinds:
        if any(user_code.targets(sections[name])):
            raise LadleError(f"callbacks.{name} is Ladle's own. Give yours another name, such as callbacks.my_{name}.")
    built_in = [build(kind, f"callbacks.{name}", sections[name], *given) for name, (kind, *given) in kinds.items()]
    own: list[pl.Callback] = []
    for name, section in ((name, section) for name, section in sections.items() if name not in kinds):
        if not any(user_code.targets(section)):
            raise unknown("callback", name, kinds)
        listed = section if isinstance(section, list) else [section]
        own += [_own(one, f"callbacks.{name}", folder, refused, package) for one in listed]
    return built_in, own


def _own(section: Section, key: str, folder: Path, refused: Mapping[type, str], package: ModuleType) -> pl.Callback:
    target = user_code.resolve(str(check(key, section, Section).get(user_code.TARGET)), key)
    kind = target if isinstance(target, type) else type(target)
    for base, why in refused.items():
        if issubclass(kind, base):
            raise LadleError(f"{kind.__name__} cannot be used: {why}.")
    try:
        made = user_code.create(section, key, dirpath=folder / "lightning")
    except MisconfigurationException as error:
        raise LadleError(f"{key}: {error}") from error
    if package_of(made, "Callback") is not package and kind.__module__.split(".")[0] != "ladle":
        found = f"{kind.__module__}.{kind.__name__}"
        raise LadleError(f"{key} should be a {package.__name__}.Callback, to suit the module, and is {found}.")
    return made
