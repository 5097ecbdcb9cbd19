from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics

from ladle.tasks.metric.stream import IdentityStream
from ladle.tasks.metric.verification.calibrating import measured_calibration
from ladle.tasks.metric.verification.identities import Identities
from ladle.tasks.metric.verification.pairs import Pairs, draw_pairs
from ladle.tasks.metric.verification.scores import retrieval_scores, verification_scores
from ladle.tasks.metric.verification.trial import Trial
from ladle.tensors.batches import TrainingBatches


def trial(people, each, noise, seed=0):
    torch.manual_seed(seed)
    identities = Identities(np.arange(people).repeat(each), np.arange(people * each))
    embeddings = F.normalize(torch.randn(people, 16)[identities.who] + noise * torch.randn(people * each, 16))
    return Trial(None, identities.group, identities, draw_pairs(identities, 0)), embeddings


def test_verification_agrees_with_scikit_learn_and_with_brute_force():
    same = np.arange(600) % 2 == 0
    similarity = np.random.default_rng(0).normal(same * 0.3, 0.2)
    pairs = Pairs(None, None, same, np.arange(600) // 60)
    scores = verification_scores(similarity, pairs, 0.1)
    far, tar, _ = metrics.roc_curve(same, similarity, drop_intermediate=False)
    assert scores["accuracy"] == metrics.accuracy_score(same, similarity >= 0.1)
    assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(same, similarity))
    assert scores["eer"] == pytest.approx(far[np.abs(far + tar - 1).argmin()], abs=0.004)
    assert scores["tar_at_far_0.01"] == tar[far <= 0.01].max()
    assert "tar_at_far_0.001" not in scores

    by_fold = []
    for tenth in (pairs.fold == fold for fold in range(10)):
        best = max(np.linspace(-1, 1, 4001), key=lambda at: ((similarity >= at) == same)[~tenth].mean())
        by_fold.append(((similarity >= best) == same)[tenth].mean())
    assert scores["accuracy_10fold"] == pytest.approx(np.mean(by_fold), abs=0.01)  # Ties go another way.
    assert scores["accuracy_10fold_std"] == pytest.approx(np.std(by_fold), abs=0.01)


def test_a_folds_threshold_never_sees_that_fold():
    similarity, same = np.array([0.9, 0.8, 0.2, 0.1]), np.array([True, False, True, False])
    assert (
        verification_scores(similarity, Pairs(None, None, same, np.array([0, 0, 1, 1])), None)["accuracy_10fold"] == 0.5
    )


@pytest.mark.parametrize("collapsed", [False, True])
def test_useless_embeddings_score_a_half(collapsed):
    setup, embeddings = trial(100, 8, noise=1e4)
    embeddings = torch.eye(16)[0].expand_as(embeddings) if collapsed else embeddings
    scores = verification_scores((embeddings[setup.pairs.a] * embeddings[setup.pairs.b]).sum(1).numpy(), setup.pairs, 0)
    assert [scores[key] for key in ("accuracy", "accuracy_10fold", "roc_auc", "eer")] == pytest.approx(
        [0.5] * 4, abs=0.03
    )
    assert retrieval_scores(embeddings, setup.identities)["recall_at_1"] < 0.03


def test_retrieval_leaves_out_a_querys_own_group():
    setup, embeddings = trial(10, 6, noise=1)
    who, group, similarity = setup.identities.who, np.arange(60) // 2, (embeddings @ embeddings.T).numpy()
    ranked = [((who == who[q])[group != group[q]], similarity[q, group != group[q]]) for q in range(60)]
    assert retrieval_scores(embeddings, Identities(who, group)) == pytest.approx(
        {
            "recall_at_1": np.mean([hits[values.argmax()] for hits, values in ranked]),
            "map": np.mean([metrics.average_precision_score(*query) for query in ranked]),
        }
    )


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=6), min_size=2, max_size=8), st.integers(0, 5))
def test_drawn_pairs_are_balanced_true_distinct_and_fair(people, seed):
    who = np.repeat(np.arange(len(people)), [len(groups) for groups in people])
    identities = Identities(who, np.unique(who * 4 + np.concatenate(people), return_inverse=True)[1])
    assume(identities.matchable().any())
    pairs = draw_pairs(identities, seed)
    assert pairs.same.mean() == 0.5
    assert ((who[pairs.a] == who[pairs.b]) == pairs.same).all()
    assert (identities.group[pairs.a] != identities.group[pairs.b]).all()
    assert len({frozenset(pair) for pair in zip(pairs.a, pairs.b, strict=True)}) == len(pairs.same)


def test_thresholds_hold_their_false_accept_rate_on_new_strangers(capsys):
    calibration = measured_calibration(*trial(400, 3, noise=0.5))
    strangers = trial(2000, 2, noise=0.5, seed=1)[1][::2]
    similarity = strangers[:500] @ strangers[500:].T
    assert (similarity >= calibration.for_pair(0.01)).float().mean() == pytest.approx(0.01, rel=0.25)
    assert (similarity.amax(dim=0) >= calibration.for_pair(0.01)).float().mean() > 0.9
    assert (similarity.amax(dim=0) >= calibration.for_gallery(0.05, 500, 500)).float().mean() < 0.08
    assert not capsys.readouterr().err
    calibration.for_gallery(0.01, 100_000, 5000)
    assert "too small to tell" in capsys.readouterr().err


@pytest.mark.parametrize(("identities", "each"), [(3, 8), (5, 2), (10, 4), (30, 3)])
def test_a_rate_that_validation_cannot_tell_errs_towards_nobody(identities, each):
    strangers = trial(2000, 2, noise=0.5, seed=99)[1][::2]
    best = (strangers[:1900] @ strangers[1900:].T).amax(dim=1)
    calibrations = [measured_calibration(*trial(identities, each, noise=0.5, seed=seed)) for seed in range(9)]
    assert np.median([(best >= one.for_gallery(0.01, 100, 100)).float().mean() for one in calibrations]) <= 0.01


@pytest.mark.parametrize("known", [None, [[0.5, 0.0], [0.01, 0.2], [0.001, 0.5]]])
@pytest.mark.parametrize("identities", [2, 3, 50])
def test_a_stricter_rate_never_accepts_more(identities, known):
    calibration = replace(measured_calibration(*trial(identities, 3, noise=0.5)), known=known)
    rates = np.geomspace(0.99, 1e-12, 200).tolist()
    for threshold in (calibration.for_pair, lambda far: calibration.for_gallery(far, 60, 20)):
        thresholds = [threshold(far) for far in rates]
        assert thresholds == sorted(thresholds)
        assert thresholds[0] < thresholds[-1] <= 1


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_each_rank_gets_whole_and_distinct_identities(ranks):
    targets = np.random.default_rng(0).permutation(np.repeat(np.arange(12), np.arange(2, 14)))
    stream = IdentityStream(np.arange(len(targets)), 28, 0, targets, 4)
    for step in range(10):
        slices = [next(iter(TrainingBatches(np.array, stream, step.__int__, rank, ranks))) for rank in range(ranks)]
        runs = np.concatenate([rows.reshape(-1, 4) for rows in slices])
        assert (targets[runs] == targets[runs[:, :1]]).all()
        assert len(set(targets[runs[:, 0]])) == 7
        assert [len(set(run)) for run in runs] == [min(4, targets[run[0]] + 2) for run in runs]
    assert (IdentityStream(np.arange(len(targets)), 28, 0, targets, 4)(9) == stream(9)).all()
