"""Suggest what to try next, where a run's results call for it."""

from dataclasses import replace

from ladle.config.overrides import Config
from ladle.files import Json
from ladle.nets.encoders import option_of
from ladle.report import Summary
from ladle.report.summary import as_tested
from ladle.tasks import find_task
from ladle.tensors import Dataset

SMALL_TEST = 100
LEAST_STEPS_TO_OVERFIT = 20


def summary_of(config: Config, results: Json, data: Dataset | None) -> Summary:
    """Return the task's summary, with advice."""
    shown, task = as_tested(results), find_task(config["task"])
    summary = task.summary(shown)
    if "memory" in results:  # The advice is about training.
        return summary
    notes, doubts = list(summary.notes), [] if 0 < results["steps"] < LEAST_STEPS_TO_OVERFIT else list(summary.doubts)
    can_use_folds = "folds" in config["data"] and config["data"]["folds"] is None
    if can_use_folds and shown["test"] and results["counts"]["test"] < SMALL_TEST:
        notes.append("The test is small. data.folds=5 scores every item, and then trains on them all.")
    if (
        data is not None
        and task.data.takes_any_encoder
        and shown["test"]
        and summary.lead(shown) < 0
        and "choice" not in results
    ):
        doubts.append(f"Try {_better_route(config, data)}.")
    return replace(summary, notes=notes, doubts=doubts)


def _better_route(config: Config, data: Dataset) -> str:
    net, modality = config["net"], data.codec.modality
    if net["name"] == "joint":
        return "data.input with the baseline's input alone, or data.folds=5 to see whether the gap is more than chance"
    if data.codec.columns:
        return "net=auto, which also tries trees, or data.folds=5 to see whether the gap is more than chance"
    if config["data"].get("detector"):
        return "larger or sharper photos, or another face net as net.path"
    if modality not in ("image", "sound", "text"):
        return "net=mlp net.depth=0 optim.lr=0.03, which is a linear model like the baseline, or a longer training"
    if option_of(net) not in ("hub", "timm", "onnx"):
        return "net=hub, a pretrained encoder, or a longer training"
    if modality == "text":
        lacks_ngrams = not net.get("ngrams") and "embedding_size" not in net  # An embedding has no head for them.
        return "net.ngrams=true, for exact words" if lacks_ngrams else "net=text_conv, which reads characters"
    return "net=small_conv, since this encoder's features do not suit the data"
