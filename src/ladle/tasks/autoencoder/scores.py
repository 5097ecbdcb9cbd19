"""An autoencoder's scores, and the threshold past which an item is unusual."""

from collections.abc import Callable, Collection

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from ladle import tensors
from ladle.console import progress
from ladle.data import Array, Codec, Images, chunk_size
from ladle.data.codecs.image.masks import MaskCodec
from ladle.data.labels import among
from ladle.evaluation.alarms import GOOD_WORDS, alarm_scores
from ladle.inference import Scores
from ladle.tasks.autoencoder.net import squared_errors
from ladle.tensors import Dataset
from ladle.tensors.batches import Batch, concatenated

ACTIVE_VARIANCE = 0.01  # A unit is active if its mean varies by more than this over the items (Burda et al., 2016).
NORMAL_NAMES = ("", "good", "normal", "ok")

MONITORS = {"mse": -1, "loss": -1}


def normal_labels(data: Dataset) -> list[str]:
    """Those that were given for training, wherever the draw has put them. Any other label is an anomaly's."""
    labels = sorted(set(data.labels[np.isin(data.index.splits, ("", "train"))].tolist()))
    return list(NORMAL_NAMES) if labels == [""] else labels


def is_anomalous(labels: Array, normal: Collection[str]) -> Array:
    had_no_labels = tuple(normal) == NORMAL_NAMES
    usual = filter(GOOD_WORDS.fullmatch, set(labels.tolist())) if had_no_labels else ()
    return ~among(labels, [*normal, *usual, ""])


def wanted(data: Dataset, rows: Array) -> Tensor:
    """What the net should give for some items: their masks or target images, or else themselves."""
    return data.truth(rows) if isinstance(data.spec.target, Images) else data.inputs(rows)


def measures(outputs: Tensor, truth: Tensor, codec: Codec) -> Batch:
    """For each item: its mean squared error, and of a mask each class's intersection and union."""
    found = {"mse": squared_errors(outputs, truth, tensors.scale(codec).to(outputs.device)).flatten(1).mean(dim=1)}
    if isinstance(codec, MaskCodec):
        chosen, true = F.one_hot(outputs.argmax(dim=1), truth.shape[1]).bool(), truth.permute(0, 2, 3, 1).bool()
        found |= {"intersection": (chosen & true).sum(dim=(1, 2)), "union": (chosen | true).sum(dim=(1, 2))}
    return found


def measured(function: Callable[[Tensor], Tensor], data: Dataset, rows: Array) -> Batch:
    parts, size = [], chunk_size(data.codec)
    with progress("Scoring", len(rows)) as meter:
        for chunk in np.split(rows, range(size, len(rows), size)):
            parts.append(measures(function(data.inputs(chunk)), wanted(data, chunk), data.spec.output))
            meter.advance(len(chunk))
    return concatenated(parts)


def error_scores(found: Batch, chosen: Array | slice = slice(None)) -> Scores:
    """`iou` is the mean over the classes that occur."""
    scores = {"mse": found["mse"][chosen].double().mean().item()}
    if "union" in found:
        scores["iou"] = (found["intersection"][chosen].sum(dim=0) / found["union"][chosen].sum(dim=0)).nanmean().item()
    return scores


def anomaly_scores(errors: Tensor, anomalous: Array, threshold: float) -> Scores:
    return {} if anomalous.all() or not anomalous.any() else alarm_scores(errors, anomalous, threshold)


def code_scores(codes: Tensor, kl: Tensor) -> Scores:
    active = (codes.var(dim=0, correction=0) > ACTIVE_VARIANCE).sum()
    return {"kl": kl.double().mean().item(), "active_units": float(active)}
