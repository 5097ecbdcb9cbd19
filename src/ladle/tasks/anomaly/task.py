"""The anomaly task: its threshold is set on good items, and it is compared with the distance between whole items."""

from dataclasses import replace
from pathlib import Path

import torch

from ladle.core.task import Comparison, Task
from ladle.errors import listed
from ladle.evaluation import intervals
from ladle.evaluation.alarms import alarm_scores, alarm_threshold, auc_interval
from ladle.files import Json
from ladle.learners import Learner
from ladle.report import Figure, Summary
from ladle.tasks.anomaly.comparison import cross_validate, judge
from ladle.tasks.anomaly.data import AnomalyData
from ladle.tasks.anomaly.figures import figures, figures_from
from ladle.tasks.anomaly.labels import is_defective
from ladle.tasks.anomaly.learner import MONITORS, MemoryLearner
from ladle.tasks.anomaly.model import AnomalyModel
from ladle.tasks.anomaly.threshold import has_enough_validation, scores_out_of_fold

MOST_KINDS = 12  # In the closing summary.


def calibrate(model: AnomalyModel, learner: Learner[AnomalyData]) -> AnomalyModel:
    assert isinstance(learner, MemoryLearner)
    if learner.data.settings.final:  # It gets the threshold of the fit that had rows to set one on.
        return model
    if has_enough_validation(learner):
        threshold = learner.val["threshold"]
    else:
        threshold = alarm_threshold(scores_out_of_fold(model, learner), learner.state.false_alarm_rate)
    return model.with_card(replace(model.card, settings={"threshold": threshold}))


def conclude(model: AnomalyModel, learner: Learner[AnomalyData], run: Path) -> tuple[Json, list[Figure]]:
    assert isinstance(learner, MemoryLearner)
    data = learner.data.dataset
    found = model.examined(data, "test")
    scores, defective = model.scores_from(found, data), is_defective(data)[found.rows]
    baseline_scores, threshold = learner.state.baseline(found.embeddings).cpu(), learner.val.get("baseline_threshold")
    baseline = alarm_scores(baseline_scores, defective, threshold or torch.inf)
    if threshold is None:  # The final fit of a history has no validation rows to set one on.
        baseline = {key: value for key, value in baseline.items() if key == "roc_auc"}
    key = next(iter(scores))
    ends = auc_interval(scores[key], defective) if key == "roc_auc" else intervals.wilson(scores[key], len(defective))
    results = {
        "test": scores,
        "interval": intervals.named(key, ends),
        "baseline": {"name": "whole image" if model.net.has_maps else "mean", **baseline},
        "memory": len(model.net.memory.rows),
        "alarms": {
            "rate": learner.state.false_alarm_rate,
            "good_items": int((~defective).sum()),
            "maps": model.net.has_maps,
        },
    }
    return results, figures_from(found, model, data)


def summary(results: Json) -> Summary:
    test, alarms, key = results["test"], results["alarms"], results["interval"]["score"]
    rate = alarms["rate"]
    notes = [f"The threshold is set for {rate:.1%} false alarms, on good items that were held out."]
    warnings = []
    if kinds := sorted(test.get("per_defect", {}).items(), key=lambda one: one[1]["detection_rate"]):
        each = (f"{kind} {own['detection_rate']:.0%} of {own['items']:,}" for kind, own in kinds)
        notes.append(f"Found: {listed(each, MOST_KINDS)}.")
    else:
        notes.append("The data has no defects, so the test cannot say how many would be found.")
    if alarms["good_items"] and intervals.wilson(test["false_alarm_rate"], alarms["good_items"])[0] > 2 * rate:
        warnings.append(
            "The test's good items raise far more alarms than that. They differ from the training items, so add "
            "some like them."
        )
    columns = {"model": test, f"{results['baseline']['name']} baseline": results["baseline"]}
    rows = {"roc_auc": ".3f", "pixel_roc_auc": ".3f", "detection_rate": ".1%", "false_alarm_rate": ".1%"}
    commands = [
        ("score", "INPUT", *(("--maps", "maps") if alarms["maps"] else ())),
        ("embed", "INPUT", "-o", "embeddings.npz"),
    ]
    return Summary(columns, rows, notes, (key, 1 if key == "roc_auc" else 0), commands, warnings)


TASK = Task(
    data=AnomalyData,
    model=AnomalyModel,
    module="ladle.tasks.anomaly.module:AnomalyModule",
    monitors=MONITORS,
    learner=MemoryLearner,
    comparison=Comparison(cross_validate, judge),
    calibrate=calibrate,
    conclude=conclude,
    summary=summary,
    figures=figures,
)
