import numpy as np
from sklearn.metrics import adjusted_rand_score

from ladle.tasks.metric.identification import clusters
from ladle.tasks.metric.identification.clusters import ALONE, find_groups
from tests.support import cli


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def test_groups_of_very_different_sizes_are_found_whatever_the_block(monkeypatch):
    random = np.random.default_rng(0)
    who = random.permutation(np.repeat(np.arange(60), [300, 40, *[5] * 18, *[1] * 40]))
    embeddings = unit(random.normal(size=(60, 64))[who] + random.normal(0, 0.5, (len(who), 64)))
    groups = find_groups(embeddings, 0.55)
    assert np.array_equal(groups == ALONE, who >= 20)
    assert adjusted_rand_score(who[who < 20], groups[who < 20]) == 1
    assert np.bincount(groups[groups != ALONE]).tolist() == [300, 40, *[5] * 18]
    monkeypatch.setattr(clusters, "MOST_SIMILARITIES", 1000)
    assert np.array_equal(find_groups(embeddings, 0.55), groups)


def test_bursts_of_copies_do_not_split_a_group():
    assert not find_groups(unit(np.repeat([[1, 0.2], [1, -0.2]], 30, axis=0)), 0.8).any()


def test_a_lookalike_does_not_chain_two_groups():
    groups = find_groups(unit(np.array([*[[1, 0]] * 5, [1, 1], *[[0, 1]] * 5])), 0.6)
    assert len(set(groups[:5])) == len(set(groups[6:])) == 1
    assert groups[0] != groups[-1]


def test_any_metric_model_clusters(unbroken, people):
    files = [people / "p00" / "0.png", people / "p01" / "0.png"]
    outcome = cli("cluster", unbroken("metric"), *files, *files, files[1])
    assert [(row["box"], row["cluster"]) for row in outcome.rows] == [("", group) for group in "10100"]
    assert "Wrote 2 sheets" in outcome.err
