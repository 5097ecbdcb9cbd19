"""The memory, the tiles and the score of pixels, each against its plain definition."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from ladle.data.codecs.image.tiled import MOST_ALONG, TiledCodec
from ladle.tasks.anomaly.memory import Memory, coreset
from ladle.tasks.anomaly.pixels import PixelAuc


def points(count, length=8, seed=0):
    return torch.randn(count, length, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def test_the_coreset_is_that_of_plain_greedy_picking():
    picks, radius = coreset(cloud := points(1500), 400)
    plain = picks[:1].tolist()
    while len(plain) < 400:
        plain.append(int(torch.cdist(cloud, cloud[plain]).amin(dim=1).argmax()))
    assert picks.tolist() == plain
    assert radius == pytest.approx(torch.cdist(cloud, cloud[plain]).amin(dim=1).max())


def test_equal_points_are_picked_once():
    assert len(coreset(torch.eye(3).repeat(200, 1), 50)[0]) == 3


@pytest.mark.parametrize("neighbours", [1, 5])
def test_distances_are_to_the_nearest_rows(neighbours):
    (memory := Memory()).add(rows := points(2050), 3000)
    expected = torch.cdist(others := points(40, seed=1), rows).topk(neighbours, largest=False).values.mean(dim=1)
    assert torch.allclose(memory.distances(others, neighbours), expected)


def test_a_memory_stays_bounded_and_keeps_what_is_rare():
    memory, rare = Memory(), torch.full((1, 8), 30.0)
    for seed in range(30):
        new = torch.cat([points(200, seed=seed).float(), rare[: seed == 2]])
        memory.add(memory.novel(new), 100)
        assert len(memory.rows) <= 100
    assert memory.distances(rare) == 0
    assert memory.distances(points(200, seed=0).float()).max() < 2 * memory.radius


@given(st.integers(1, 3000), st.integers(1, 3000))
def test_tiles_cover_an_image_and_keep_its_detail(height, width):
    boxes = TiledCodec(shape=(3, 64, 64), reduction=3).boxes((height, width))
    covered = np.zeros((height, width), bool)
    for (top, bottom), (left, right) in boxes:
        assert 0 <= top < bottom <= height
        assert 0 <= left < right <= width
        covered[top:bottom, left:right] = True
    assert covered.all()
    if max(height, width) <= MOST_ALONG * min(height, width):
        assert max(bottom - top, right - left) <= 1.1 * min(3 * 64, bottom - top, right - left)


def test_the_auc_of_pixels_is_scikit_learn_s():
    random, auc = np.random.default_rng(0), PixelAuc(threshold=1.0)
    masks = random.random((5, 30, 40)) < 0.1
    maps = random.gamma(3, 0.3, masks.shape) + 0.5 * masks
    for own, mask in zip(maps, masks, strict=True):
        auc.add(own, mask)
    assert auc.scores()["pixel_roc_auc"] == pytest.approx(roc_auc_score(masks.ravel(), maps.ravel()), abs=1e-4)
