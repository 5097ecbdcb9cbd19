import math

import pytest
import torch
import torch.nn.functional as F
from pytorch_metric_learning import losses, miners

from ladle.tasks.metric.losses import build_loss

WHO = torch.arange(6).repeat_interleave(4)


def oracle(section, ours):
    if section["name"] == "contrastive":
        return losses.ContrastiveLoss(pos_margin=0, neg_margin=1.2)
    if section["name"] == "triplet":
        hard = section["mining"] == "batch_hard"
        miner = miners.BatchHardMiner() if hard else miners.TripletMarginMiner(0.2, "semihard")
        return lambda embeddings, who: losses.TripletMarginLoss(0.2)(embeddings, who, miner(embeddings, who))
    if section["name"] == "cosface":
        theirs = losses.CosFaceLoss(6, 3, margin=0.2, scale=16)
    else:
        theirs = losses.ArcFaceLoss(6, 3, margin=math.degrees(0.5), scale=16)
    theirs.W.data = ours.head.detach().T
    return theirs


@pytest.mark.parametrize(
    "section",
    [
        {"name": "contrastive", "margin": 1.2},
        {"name": "triplet", "mining": "batch_hard"},
        {"name": "triplet", "mining": "semi_hard"},
        {"name": "cosface"},
        {"name": "arcface", "margin": 0.5},
    ],
)
def test_values_and_gradients_agree_with_pytorch_metric_learning(section):
    torch.manual_seed(0)
    raw, ours = torch.randn(24, 3, requires_grad=True), build_loss(section, 6, 3)
    values = [loss(F.normalize(raw), WHO) for loss in (ours, oracle(section, ours))]
    assert values[0] > 0
    torch.testing.assert_close(*values, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(*(torch.autograd.grad(value, raw) for value in values), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["contrastive", "triplet", "cosface", "arcface"])
def test_identical_embeddings_give_finite_gradients(name):
    raw = torch.ones(24, 3, requires_grad=True)
    build_loss({"name": name}, 6, 3)(F.normalize(raw), WHO).backward()
    assert raw.grad.isfinite().all()
