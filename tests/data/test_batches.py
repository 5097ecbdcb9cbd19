import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ladle.data.streams.batches import OrderedBatches, TrainingBatches
from ladle.data.streams.samplers import BalancedSampler, Sampler


def as_given(rows):
    return rows


@given(st.integers(1, 50), st.integers(1, 20), st.integers(0, 3))
def test_an_epoch_has_every_item_in_batches_of_one_size(count, size, epoch):
    sampler = Sampler(np.arange(count), size, seed=0)
    batches = list(TrainingBatches(as_given, sampler, lambda: epoch * sampler.steps_per_epoch))
    assert {len(batch) for batch in batches} == {min(size, count)}
    assert set(np.concatenate(batches)) == set(range(count))
    assert len(batches) == -(-count // size)


def test_a_batch_follows_from_the_seed_and_the_step():
    walked = Sampler(np.arange(50), 8, seed=0)
    steps = [walked(step).tolist() for step in range(20)]
    assert Sampler(np.arange(50), 8, seed=0)(17).tolist() == steps[17]
    assert Sampler(np.arange(50), 8, seed=1)(17).tolist() != steps[17]
    assert steps[0] != steps[walked.steps_per_epoch]


def test_ranks_take_slices_of_one_batch():
    sampler = Sampler(np.arange(50), 8, seed=0)
    slices = [next(iter(TrainingBatches(as_given, sampler, lambda: 3, rank, 3))) for rank in range(3)]
    assert np.concatenate(slices).tolist() == sampler(3).tolist()


@given(st.integers(1, 30), st.integers(1, 4))
def test_ranks_validate_every_item_in_batches_of_the_same_shapes(count, ranks):
    batches = [list(OrderedBatches(as_given, np.arange(count), 4, rank, ranks)) for rank in range(ranks)]
    assert len({tuple(map(len, own)) for own in batches}) == 1
    assert {row for own in batches for batch in own for row in batch} == set(range(count))


def test_balanced_sampling_evens_out_the_classes():
    targets = np.repeat([0, 1], [95, 5])
    sampler = BalancedSampler(np.arange(100), 10, 0, targets)
    assert np.bincount(targets[np.concatenate([sampler(step) for step in range(10)])]).tolist() == [50, 50]
