"""Show where a classifier goes wrong."""

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array, Classes, Tags
from ladle.report import Chart, Confusion, Figure, Series, Table, pictures
from ladle.tasks.classifier.audit import FOLDS, LabelIssues, find_label_issues
from ladle.tasks.classifier.heat_maps import NoMaps
from ladle.tasks.classifier.model import ClassifierModel
from ladle.tensors import Dataset

MOST_CLASSES = 100
MOST_MISTAKES = 24
MOST_MAPS = 6
MOST_DOUBTS = 12
CHEAP_AUDIT = 5 * 10**7  # Items times classes times features.
BINS = 10


def class_figures(model: ClassifierModel, logits: Tensor, data: Dataset, rows: Array) -> list[Figure]:
    data = data.with_target(model.target)
    assert isinstance(model.target, Classes)
    probs = torch.from_numpy(model.target.probs(logits))
    answers = model.target.answers(probs.numpy())
    confidence = probs.numpy()[np.arange(len(answers)), answers]
    truth, classes = data.targets[rows], data.spec.classes
    wrong = np.flatnonzero(answers != truth)
    worst = wrong[np.argsort(-confidence[wrong], kind="stable")[:MOST_MISTAKES]]
    return [
        _per_class(truth, answers, classes),
        _calibration(confidence, answers == truth),
        _confusion(truth, answers, classes),
        answers_table("mistakes", "The most confident mistakes", logits[worst], data, rows[worst]),
        *_doubtful(model, data),
        *_evidence(model, data, rows[worst[:MOST_MAPS]], answers[worst[:MOST_MAPS]]),
    ]


def _doubtful(model: ClassifierModel, data: Dataset) -> list[Table]:
    """List the most doubtful labels, but only if that is cheap: the features are cached, and the probes are small."""
    rows = np.flatnonzero(np.isin(data.splits, ("train", "val")))
    size = len(rows) * len(model.classes) * model.net.encoder.features
    if not model.card.settings.get("frozen") or model.net.has_trees or len(rows) < FOLDS or size > CHEAP_AUDIT:
        return []
    return [doubts_table(data, find_label_issues(data, rows, model.features(data, rows)), MOST_DOUBTS)]


def doubts_table(data: Dataset, found: LabelIssues, most: int) -> Table:
    rows, classes = found.rows[found.scores > 0][:most], data.spec.classes
    cells = [
        (data.index.labels[row], classes[suggested], score, data.index.names[row])
        for row, suggested, score in zip(rows, found.suggested, found.scores.tolist(), strict=False)
    ]
    count = (found.scores > 0).sum()
    note = f"Of {len(found.rows):,} labels, {count:,} are less likely than another. `ladle audit` ranks them all."
    shown = pictures(data.plain.codec, data.plain.inputs(rows))
    return Table(
        "doubtful", "The most doubtful labels", ("label", "suggested", "score", "input"), cells, shown, note=note
    )


def _evidence(model: ClassifierModel, data: Dataset, rows: Array, answers: Array) -> list[Table]:
    if not len(rows) or model.codec.plain.layout != "planes":
        return []
    try:
        drawn = model.heat_maps([data.index.to_decode[row] for row in rows], answers)
    except NoMaps:
        return []
    cells = [
        (data.index.labels[row], model.classes[at], data.index.names[row])
        for row, at in zip(rows, answers, strict=True)
    ]
    note = "What spoke for the wrong answer is lit up."
    return [Table("evidence", "Why it erred", ("true", "answer", "input"), cells, list(drawn[:, None]), note=note)]


def answers_table(name: str, title: str, logits: Tensor, data: Dataset, rows: Array) -> Table:
    """List the answers for some items, each with its cross-entropy as `loss`."""
    target = data.spec.target
    assert isinstance(target, Classes | Tags)
    answers, truth = target.columns(logits := logits.float().cpu()), data.truth(rows)
    probs = torch.from_numpy(target.probs(logits))
    of_truth = probs.gather(1, truth[:, None]) if truth.ndim == 1 else torch.where(truth > 0, probs, 1 - probs)
    losses = -of_truth.clamp(min=1e-30).log().mean(dim=1)
    cells = [
        (",".join(target.classes_in(data.index.labels[row])), str(answer), sure, loss, data.index.names[row])
        for row, answer, sure, loss in zip(
            rows, answers["label"], answers["confidence"].tolist(), losses.tolist(), strict=True
        )
    ]
    shown = pictures(data.plain.codec, data.plain.inputs(rows))
    return Table(name, title, ("true", "answer", "confidence", "loss", "input"), cells, shown)


def _per_class(truth: Array, answers: Array, classes: tuple[str, ...]) -> Table:
    rows = []
    for target in np.unique(truth):
        given = answers[truth == target]
        hits, others = int((given == target).sum()), given[given != target]
        mistaken_for = classes[np.bincount(others).argmax()] if len(others) else ""
        precision = hits / max(1, int((answers == target).sum()))
        rows.append((classes[target], hits / len(given), precision, len(given), mistaken_for))
    columns = "class", "recall", "precision", "items", "most taken for"
    return Table(
        "per_class",
        "Each class",
        columns,
        sorted(rows, key=lambda row: row[1]),
        note="The worst first.",
        shows_items=False,
    )


def _calibration(confidence: Array, right: Array) -> Chart:
    """Chart accuracy against confidence, in bins of equally many items, since a bin of two says nothing."""
    bins = np.array_split(np.argsort(confidence), int(np.clip(len(right) // 30, 1, BINS)))
    sure, hits = (np.array([values[chosen].mean() for chosen in bins]) for values in (confidence, right))
    least = min(sure.min(), hits.min())
    series = [Series("model", sure, hits, "marked"), Series("calibrated", [least, 1], [least, 1], "guide")]
    note = "On the diagonal, answers are right as often as their confidence says."
    return Chart("calibration", "Calibration", ("confidence", "accuracy"), series, note=note)


def _confusion(truth: Array, answers: Array, classes: tuple[str, ...]) -> Confusion:
    involved = np.bincount(np.append(truth[truth != answers], answers[truth != answers]), minlength=len(classes))
    kept = np.sort(np.argsort(-involved, kind="stable")[:MOST_CLASSES])
    inside, counts = np.isin(truth, kept) & np.isin(answers, kept), np.zeros((len(kept), len(kept)), np.int64)
    np.add.at(counts, (np.searchsorted(kept, truth[inside]), np.searchsorted(kept, answers[inside])), 1)
    note = "A row for each true class, and a column for each answer."
    if len(kept) < len(classes):
        note += f" These are the {len(kept)} most confused classes."
    return Confusion("confusion", "Confusion matrix", [classes[place] for place in kept], counts, note=note)
