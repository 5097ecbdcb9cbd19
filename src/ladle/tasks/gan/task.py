"""The GAN task: its samples are set beside those of a Gaussian, and beside real items."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from ladle.core.task import Task
from ladle.evaluation import intervals
from ladle.evaluation.judge import SampleScorer, sample_warnings
from ladle.evaluation.pca import Pca
from ladle.files import Json
from ladle.learners import Learner
from ladle.report import Figure, Summary
from ladle.report.summary import cannot_tell
from ladle.tasks.gan.data import GanData
from ladle.tasks.gan.figures import figures
from ladle.tasks.gan.model import MONITORS, GanModel


def calibrate(model: GanModel, learner: Learner[GanData]) -> GanModel:
    return model.with_card(replace(model.card, settings={key: learner.config["task"][key] for key in ("fid", "judge")}))


def conclude(model: GanModel, learner: Learner[GanData], run: Path) -> tuple[Json, list[Figure]]:
    data = learner.data.dataset
    judge, samples = SampleScorer(model, data, "test"), partial(model.sample_like, data, "test")
    results = {
        "test": judge.scores(samples),
        "interval": intervals.named("frechet", judge.frechet_interval(samples)),
        "baseline": {"name": "gaussian", **judge.scores(Pca.fit(data, model.net.code_size).samples)},
        "real": judge.reference(),
    }
    if judge.pretrained:
        results["frechet_interval"] = results["interval"]
        results["interval"] = intervals.named("kid", judge.kid(samples).interval)
    return results, figures(model, data, "test", run)


def summary(results: Json) -> Summary:
    test = results["test"]
    notes = [f"frechet is measured in the feature space {test['feature_space']}."]
    if "kid" in test:
        notes.append(f"kid is measured in the features of {test['judge']}.")
        notes += cannot_tell(results["frechet_interval"], results["baseline"])
    return Summary(
        {"model": test, "Gaussian (PCA)": results["baseline"], "real items": results["real"]},
        rows={
            "kid": ".4g",
            "frechet": ".4g",
            "fid": ".1f",
            "precision": ".2f",
            "recall": ".2f",
            "nearest_train": ".3f",
        },
        notes=notes,
        doubts=sample_warnings(test, results["real"]),
        headline=("kid" if "kid" in test else "frechet", -1),
        commands=[("sample", "-n", "64", "-o", "OUT"), ("score", "INPUT")],
    )


TASK = Task(
    data=GanData,
    model=GanModel,
    module="ladle.tasks.gan.module:GanModule",
    monitors=MONITORS,
    calibrate=calibrate,
    conclude=conclude,
    summary=summary,
    figures=figures,
)
