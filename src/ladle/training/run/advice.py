"""What to try next, where a run's results call for it."""

from dataclasses import replace

from ladle.config.overrides import Config
from ladle.data import Dataset
from ladle.files import Json
from ladle.nets.encoders import option_of
from ladle.report import Summary
from ladle.report.summary import as_tested
from ladle.tasks import find_task

SMALL_TEST = 100
LEAST_STEPS_TO_OVERFIT = 20


def summary_of(config: Config, results: Json, data: Dataset | None) -> Summary:
    """The task's summary, with advice."""
    shown = as_tested(results)
    summary = find_task(config["task"]).summary(shown)
    notes, doubts = list(summary.notes), list(summary.doubts) if results["steps"] >= LEAST_STEPS_TO_OVERFIT else []
    if data is not None and "folds" in config["data"]:  # The task predicts labels.
        if config["data"]["folds"] is None and results["counts"]["test"] < SMALL_TEST:
            notes.append("The test is small. data.folds=5 scores every item, and then trains on them all.")
        if summary.lead(shown) < 0:
            doubts.append(f"Try {_better_route(config, data)}.")
    return replace(summary, notes=notes, doubts=doubts)


def _better_route(config: Config, data: Dataset) -> str:
    net, modality = config["net"], data.codec.modality
    if modality not in ("image", "sound", "text"):
        return "net=mlp net.depth=0 optim.lr=0.03, which is a linear model like the baseline, or a longer training"
    if option_of(net) not in ("hub", "timm"):
        return "net=hub, a pretrained encoder, or a longer training"
    if modality == "text":
        return "net=text_conv, which reads characters" if net.get("ngrams") else "net.ngrams=true, for exact words"
    return "net=small_conv, since this encoder's features do not suit the data"
