"""The classifier task. One class to an item and tags each have their own results."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from ladle.core.supervised.column_figures import column_figures
from ladle.data import Tags
from ladle.files import Json
from ladle.learners import Learner
from ladle.learners.problem import Problem
from ladle.learners.supervised import supervised_task
from ladle.nets.heads import HeadedNet
from ladle.report import Figure, Summary
from ladle.settings import Fraction, Share
from ladle.tasks.classifier import class_results, named, tag_results
from ladle.tasks.classifier.data import ClassifierData
from ladle.tasks.classifier.figures import class_figures
from ladle.tasks.classifier.loss import MONITORS, CrossEntropy, monitors_of, with_goal
from ladle.tasks.classifier.model import ClassifierModel
from ladle.tasks.classifier.scores import scores_of
from ladle.tensors import Dataset


def problem(
    data: ClassifierData, *, label_smoothing: Fraction, min_recall: Share | None, min_precision: Share | None
) -> Problem:
    spec = with_goal(data.spec, min_recall, min_precision)
    (cross_entropy := CrossEntropy(spec)).balance(data, can_sample=False)
    item_losses, scores = partial(cross_entropy, smoothing=label_smoothing), partial(scores_of, spec.target)
    objectives = partial(cross_entropy.objectives, data.dataset)
    return Problem(spec, HeadedNet, lambda logits: logits, item_losses, objectives, scores, monitors_of(spec))


def summary(results: Json) -> Summary:
    scored = (tag_results if "per_tag" in results["test"] else class_results).summary
    found = scored(results) if results["test"] else named.unscored_summary(results)
    return replace(found, notes=[*found.notes, *named.advice(results)])


def figures(model: ClassifierModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    if not model.target.is_labelled(data.targets[rows := data.rows(split)]).all():
        return []
    logits = model.on_rows("outputs", data, rows)
    if isinstance(model.target, Tags):
        scores = model.scores_from(logits, data.truth(rows), data.weights(rows))
        own = tag_results.TagScorer(data).figures(model, logits, rows, scores)
    else:
        own = class_figures(model, logits, data, rows)
    return [*own, *column_figures(model, data, rows)]


LABELLED = supervised_task(
    problem,
    data=ClassifierData,
    model=ClassifierModel,
    module="ladle.tasks.classifier.module:ClassifierModule",
    monitors=MONITORS,
    summary=summary,
    figures=figures,
)


def learner_of(config: Json, data: ClassifierData) -> Learner[ClassifierData] | None:
    is_named = data.settings.classes and config["net"].get("name") != "linear"  # The baseline goes by the labels.
    return named.NamedLearner(problem, config, data) if is_named else LABELLED.learner(config, data)


def calibrate(model: ClassifierModel, learner: Learner[ClassifierData]) -> ClassifierModel:
    if isinstance(learner, named.NamedLearner) and not learner.data.needs_training(learner.data.dataset):
        return named.with_familiar(model, learner)
    return LABELLED.calibrate(model, learner)


def conclude(model: ClassifierModel, learner: Learner[ClassifierData], run: Path) -> tuple[Json, list[Figure]]:
    if learner.data.needs_training(learner.data.dataset):
        return LABELLED.conclude(model, learner, run)
    return {"test": {}, "baseline": {}, "counts": learner.data.dataset.counts() | {"test": 0}}, []


TASK = replace(LABELLED, learner=learner_of, calibrate=calibrate, conclude=conclude)
