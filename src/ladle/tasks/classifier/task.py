"""The classifier task. One class to an item and tags each have their own results."""

from pathlib import Path

from ladle.core import Task
from ladle.core.supervised.column_figures import column_figures
from ladle.core.supervised.task import calibrate, conclude
from ladle.data import Dataset, Tags
from ladle.files import Json
from ladle.report import Figure, Summary
from ladle.tasks.classifier import class_results, tag_results
from ladle.tasks.classifier.data import ClassifierDataModule
from ladle.tasks.classifier.figures import class_figures
from ladle.tasks.classifier.model import ClassifierModel
from ladle.tasks.classifier.module import ClassifierModule


def summary(results: Json) -> Summary:
    return (tag_results if "per_tag" in results["test"] else class_results).summary(results)


def figures(model: ClassifierModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    logits = model.on_rows(model.net, data, rows := data.rows(split))
    if isinstance(model.target, Tags):
        scores = model.scores_from(logits, data.truth(rows), data.weights(rows))
        own = tag_results.TagScorer(data).figures(model, logits, rows, scores)
    else:
        own = class_figures(model, logits, data, rows)
    return [*own, *column_figures(model, data, rows)]


TASK = Task(ClassifierModule, ClassifierDataModule, ClassifierModel, conclude, summary, figures, calibrate)
