"""The segmenter task: it is scored at each mask's own size, beside a guess from colour and place."""

from pathlib import Path

from ladle.core.task import Task
from ladle.errors import listed
from ladle.evaluation import intervals
from ladle.files import Json
from ladle.learners import Learner
from ladle.report import Figure, Summary
from ladle.tasks.segmenter import baseline
from ladle.tasks.segmenter.data import SegmenterData
from ladle.tasks.segmenter.figures import figures, figures_from
from ladle.tasks.segmenter.model import SegmenterModel
from ladle.tasks.segmenter.scores import MONITORS, mean_iou, scores_of


def conclude(model: SegmenterModel, learner: Learner[SegmenterData], run: Path) -> tuple[Json, list[Figure]]:
    data = learner.data.dataset
    counts = model.counts(data, test := data.rows("test"))
    ends = intervals.by_bootstrap(lambda some: mean_iou(counts[some]), learner.data.scenes[test], most=1)
    results = {
        "test": scores_of(counts, model.classes),
        "interval": intervals.named("iou", ends),
        "baseline": {"name": baseline.NAME, **scores_of(baseline.baseline_counts(data, test), model.classes)},
    }
    return results, figures_from(counts, model, data, test)


def summary(results: Json) -> Summary:
    worst_first = sorted((own["iou"], name) for name, own in results["test"]["per_class"].items())
    return Summary(
        {"model": results["test"], baseline.NAME: results["baseline"]},
        {"iou": ".3f", "dice": ".3f", "pixel_accuracy": ".1%"},
        [f"The IoU of each class, from the worst: {listed((f'{name} {iou:.2f}' for iou, name in worst_first), 12)}."],
        ("iou", 1),
        [("predict", "INPUT", "--masks", "predicted_masks"), ("export", "-o", "model.onnx")],
    )


TASK = Task(
    data=SegmenterData,
    model=SegmenterModel,
    module="ladle.tasks.segmenter.module:SegmenterModule",
    monitors=MONITORS,
    conclude=conclude,
    summary=summary,
    figures=figures,
)
