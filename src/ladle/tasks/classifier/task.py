"""The classifier task. One class to an item and tags each have their own results."""

from dataclasses import replace
from pathlib import Path

from ladle.core import Task
from ladle.data import Dataset, Spec, Tags
from ladle.files import Json
from ladle.report import Figure, Summary
from ladle.tasks.classifier import class_results, tag_results
from ladle.tasks.classifier.data import ClassifierDataModule
from ladle.tasks.classifier.figures import class_figures
from ladle.tasks.classifier.model import ClassifierModel
from ladle.tasks.classifier.module import ClassifierModule


def calibrate(model: ClassifierModel, module: ClassifierModule) -> ClassifierModel:
    if not isinstance(tags := model.target, Tags):
        return model
    data, val = module.data.dataset, module.data.dataset.rows("val")
    tags = tag_results.calibrated(tags, tags.probs(module.outputs_of(model, val)), data.truth(val))
    return model.with_card(replace(model.card, spec=Spec(model.codec, tags)))


def conclude(model: ClassifierModel, module: ClassifierModule, run: Path) -> tuple[Json, list[Figure]]:
    if isinstance(model.target, Tags):
        return tag_results.conclude(model, model.target, module.data.dataset)
    return class_results.conclude(model, module.data)


def summary(results: Json) -> Summary:
    return (tag_results if "per_tag" in results["test"] else class_results).summary(results)


def figures(model: ClassifierModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    logits = model.on_rows(model.net, data, rows := data.rows(split))
    if isinstance(model.target, Tags):
        return tag_results.tag_figures(model.target, logits, data, rows)
    return class_figures(logits, data, rows)


TASK = Task(ClassifierModule, ClassifierDataModule, ClassifierModel, conclude, summary, figures, calibrate)
