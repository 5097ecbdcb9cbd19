"""The translation task: it is set beside matching the colours, and beside leaving images as they are."""

from dataclasses import replace
from pathlib import Path

from ladle.core.task import Task
from ladle.evaluation import intervals
from ladle.files import Json
from ladle.learners import Learner
from ladle.report import Figure, Summary
from ladle.tasks.translation.data import TranslationData
from ladle.tasks.translation.figures import round_trips
from ladle.tasks.translation.model import TranslationModel
from ladle.tasks.translation.scores import MONITORS, ColourMatch, unchanged
from ladle.tensors import Dataset

LEAST_STRUCTURE = 0.5


def calibrate(model: TranslationModel, learner: Learner[TranslationData]) -> TranslationModel:
    return model.with_card(replace(model.card, settings={"judge": learner.config["task"]["judge"]}))


def figures(model: TranslationModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    return [round_trips(model.net.generator, data, split, 16, model.device)]


def conclude(model: TranslationModel, learner: Learner[TranslationData], run: Path) -> tuple[Json, list[Figure]]:
    data = learner.data.dataset
    score = model.scorer(data, "test")
    test, kid = score(model.net.generator)
    results = {
        "test": test,
        "interval": intervals.named("kid", kid.interval),
        "baseline": {"name": "colour matching", **score(ColourMatch(data))[0]},
        "unchanged": score(unchanged)[0],
    }
    return results, figures(model, data, "test", run)


def summary(results: Json) -> Summary:
    test, doubts = results["test"], []
    directions = [key for key in test if key.startswith("kid_to_")]
    if test["kid"] >= results["unchanged"]["kid"]:
        doubts.append("The translations are no more like the other set than their inputs are.")
    if test["structure"] < LEAST_STRUCTURE:
        doubts.append("The translations keep little of their inputs' outlines. Raise task.cycle.")
    return Summary(
        {"model": test, "colours matched": results["baseline"], "unchanged": results["unchanged"]},
        rows={"kid": ".4g", **dict.fromkeys(directions, ".4g"), "structure": ".2f"},
        notes=[f"kid is measured in the feature space {test['feature_space']}."],
        doubts=doubts,
        headline=("kid", -1),
        commands=[("translate", "INPUT", f"--to={directions[-1].removeprefix('kid_to_')}", "-o", "OUT"), ("report",)],
    )


TASK = Task(
    data=TranslationData,
    model=TranslationModel,
    module="ladle.tasks.translation.module:TranslationModule",
    monitors=MONITORS,
    calibrate=calibrate,
    conclude=conclude,
    summary=summary,
    figures=figures,
)
