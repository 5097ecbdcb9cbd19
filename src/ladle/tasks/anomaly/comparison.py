"""Compare encoders by how well they find some known defects, which the test does not have."""

import numpy as np
import torch
from torch import Tensor

from ladle.core.task import Verdict
from ladle.data import Array
from ladle.data.splits.folds import seen_and_held
from ladle.files import Json
from ladle.inference import Chunker, pass_size
from ladle.learners import Learner
from ladle.nets import Net
from ladle.tasks.anomaly.data import AnomalyData
from ladle.tasks.anomaly.labels import is_defective
from ladle.tasks.anomaly.learner import MemoryLearner
from ladle.tasks.anomaly.memory import Memory


@torch.no_grad()
def cross_validate(config: Json, data: AnomalyData, folds: Array) -> tuple[Tensor, Net]:
    """Return the scores of the items that are in a fold, each against a memory of the other folds' good items."""
    learner, rows = MemoryLearner(config, data), data.dataset.rows("train")
    device = torch.device(learner.settings.device_type)
    net, apply = learner.net.to(device), Chunker(device, pass_size(data.spec.codec, device))
    tiles = (data.gather(row[None], torch.device("cpu"))["input"] for row in rows)
    patches = [apply(lambda batch: net.features(batch)[0], own).flatten(0, 2) for own in tiles]
    scores, is_good = torch.zeros(len(rows)), ~is_defective(data.dataset)[rows]
    for seen, held in seen_and_held(folds):
        memory = Memory()
        for some in np.array_split(good := seen[is_good[seen]], len(good) // data.settings.batch_size + 1):
            memory.add(memory.novel(torch.cat([patches[at] for at in some])), learner.state.memory_size)
        if not net.has_maps:
            memory.pool()
        scores[held.tolist()] = torch.stack([memory.distances(patches[at], net.neighbours).max() for at in held])
    return scores[torch.from_numpy(folds >= 0)], net


def judge(learner: Learner[AnomalyData], scores: Tensor, rows: Array) -> Verdict:
    """An item's loss is the share of the other kind's items against which its score is on the wrong side."""
    defective = torch.from_numpy(is_defective(learner.data.dataset)[rows])
    is_wrong = ((scores[~defective] - scores[defective, None]).sign() + 1) / 2
    losses = torch.cat([is_wrong.mean(dim=0), is_wrong.mean(dim=1)]).nan_to_num(0.5)
    return Verdict("roc_auc", 1 - losses.mean().item(), losses)
