"""The scores of good items that the memory has not seen, on which the threshold is set."""

import numpy as np
import torch
from torch import Tensor

from ladle.data.splits.folds import draw_folds
from ladle.evaluation.alarms import items_needed
from ladle.tasks.anomaly.learner import MemoryLearner
from ladle.tasks.anomaly.memory import Memory
from ladle.tasks.anomaly.model import AnomalyModel

FOLDS = 10
FOLDS_OF_MAPS = 5
MOST_WITH_MAPS = 60  # Items whose patches are held at once.
AMPLE = 3  # With this many times the items that a rate needs, the threshold varies little by chance.


def has_enough_validation(learner: MemoryLearner) -> bool:
    """Patches are dear to score again, and only its latest rows show how a history drifts."""
    data = learner.data.dataset
    factor = 1 if learner.net.has_maps or data.index.times else AMPLE
    return len(data.rows("val")) >= factor * items_needed(learner.state.false_alarm_rate)


def scores_out_of_fold(model: AnomalyModel, learner: MemoryLearner) -> Tensor:
    """Score the training and validation items, each against a memory of the others. Groups are left out together."""
    data, net = learner.data.dataset, model.net
    rows = np.concatenate([data.rows("val"), data.sample("train", len(data.index))])
    rows = rows[: MOST_WITH_MAPS if net.has_maps else None]
    tiles = (learner.data.gather(row[None], model.device)["input"] for row in rows)
    patches = [model.apply(lambda batch: net.features(batch)[0], own).flatten(0, 2) for own in tiles]
    folds = draw_folds(np.zeros(len(rows)), learner.data.together[rows], FOLDS_OF_MAPS if net.has_maps else FOLDS, 0)
    scores = []
    for fold in np.unique(folds):
        others = torch.cat([patches[at] for at in np.flatnonzero(folds != fold)])
        units = torch.ones(())
        if data.codec.layout == "vector":  # A few rows misjudge each column's spread, and a new row has no say in it.
            trained = torch.cat([patches[at] for at in np.flatnonzero(data.splits[rows] == "train")])
            ratios = others.std(dim=0, correction=0) / trained.std(dim=0, correction=0)
            units = torch.where(ratios.isfinite() & (ratios > 0), ratios, 1)
        (memory := Memory()).add(others / units, learner.state.memory_size)
        if not net.has_maps:
            memory.pool()
        scores += [memory.distances(patches[at] / units, net.neighbours).max() for at in np.flatnonzero(folds == fold)]
    return torch.stack(scores)
