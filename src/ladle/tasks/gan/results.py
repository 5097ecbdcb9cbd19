"""Set a GAN's samples beside those of a Gaussian, and beside real items."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ladle.data.pca import Pca
from ladle.inference.judge import doubts
from ladle.report.sheet import save_png, sheet
from ladle.report.summary import Summary
from ladle.tasks.gan.model import GanModel
from ladle.tasks.gan.module import GanModule


def conclude(model: GanModel, module: GanModule, run: Path) -> dict[str, Any]:
    data, classes = module.data.dataset, len(model.net.conditions)
    model.card = replace(model.card, settings={"fid": module.fid})
    if len(data.spec.shape) == 3:
        columns = classes * (12 // classes) if 0 < classes <= 12 else 10  # So that each column keeps to one class.
        save_png(run / "media" / "samples.png", sheet(model.sample(8 * columns), columns))
    judge = model.judge(data, "test")
    return {
        "test": judge.scores(partial(model.like, data, "test")),
        "baseline": {"name": "gaussian", **judge.scores(Pca.fit(data, model.net.code_size).samples)},
        "real": judge.reference(),
    }


def summary(results: dict[str, Any], module: GanModule) -> Summary:
    test = results["test"]
    return Summary(
        {"model": test, "Gaussian (PCA)": results["baseline"], "real items": results["real"]},
        rows={"frechet": ".4g", "fid": ".1f", "precision": ".2f", "recall": ".2f", "nearest_train": ".3f"},
        notes=[f"frechet is measured in the feature space {test['feature_space']}.", *doubts(test, results["real"])],
        headline=("frechet", -1),
        commands=[("sample", "-n", "64", "-o", "OUT"), ("score", "INPUT")],
    )
