"""Put together a task that predicts labels: its learners, its baseline, and how its candidates are compared."""

import pkgutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from ladle.core.supervised.task import Trained, calibrate, conclude
from ladle.core.task import Comparison, Task, Verdict, checked_monitor
from ladle.data import Array, Classes, Tags, Values
from ladle.files import Json
from ladle.learners import Learner
from ladle.learners.baseline import fit_baseline
from ladle.learners.head import Data, HeadLearner
from ladle.learners.joint import JointLearner
from ladle.learners.linear import LinearLearner
from ladle.learners.problem import ProblemOf, problem_in
from ladle.learners.trees import TreesLearner
from ladle.nets import Net
from ladle.report import Figure, Summary
from ladle.tensors import Dataset


def supervised_task(
    problem_of: ProblemOf,
    *,
    data: type[Data],
    model: type[Trained],
    module: str,
    monitors: Mapping[str, int],
    summary: Callable[[Json], Summary],
    figures: Callable[[Trained, Dataset, str, Path], list[Figure]],
) -> Task[Data, Trained]:
    def learner(config: Json, source: Data) -> HeadLearner[Data] | None:
        if config["net"].get("name") == "trees":
            return TreesLearner(problem_of, config, source)
        kind = JointLearner if source.settings.is_joint else LinearLearner
        return kind(problem_of, config, source) if config["optim"].get("name") == "lbfgs" else None

    def cross_validate(config: Json, source: Data, folds: Array) -> tuple[Tensor, Net]:
        if found := learner(config, source):
            return found.cross_validate(folds), found.net
        from ladle.learners.lightning.bare import cross_validate

        return cross_validate(pkgutil.resolve_name(module), config, source, folds)

    return Task(
        data=data,
        model=model,
        module=module,
        monitors=monitors,
        learner=learner,
        comparison=Comparison(cross_validate, partial(_judge, problem_of)),
        calibrate=calibrate,
        conclude=partial(conclude, partial(fit_baseline, learner)),
        summary=summary,
        figures=figures,
    )


def _judge(problem_of: ProblemOf, learner: Learner[Data], outputs: Tensor, rows: Array) -> Verdict:
    """An item's loss is its squared error: of calibrated probabilities, or in standard deviations."""
    problem, data = problem_in(problem_of, learner.config, learner.data), learner.data.dataset
    target, truth, weights = cast(Classes | Tags | Values, data.spec.target), data.truth(rows), data.weights(rows)
    if isinstance(target, Values):
        errors = (outputs - truth) / torch.tensor(target.stds)
    else:
        wanted = truth if isinstance(target, Tags) else torch.eye(len(target.names))[truth]
        errors = torch.from_numpy(target.calibrated(outputs, truth, weights).probs(outputs)) - wanted
    monitor = checked_monitor(
        learner.monitor if learner.monitor in problem.monitors else "auto", problem.monitors, learner.data
    )
    return Verdict(
        monitor, problem.scores_of(data, rows, outputs).get(monitor, 0.0), weights * errors.square().sum(dim=1)
    )
