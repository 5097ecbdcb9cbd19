import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from ladle.data.stream import BalancedStream, Stream
from ladle.tensors.batches import OrderedBatches, TrainingBatches, in_parts, of_stream


def as_given(rows):
    return rows


@given(st.integers(1, 50), st.integers(1, 20), st.integers(0, 3))
def test_an_epoch_has_every_item_in_batches_of_one_size(count, size, epoch):
    stream = Stream(np.arange(count), size, seed=0)
    batches = list(TrainingBatches(as_given, stream, lambda: epoch * stream.steps_per_epoch))
    assert {len(batch) for batch in batches} == {min(size, count)}
    assert set(np.concatenate(batches)) == set(range(count))
    assert len(batches) == -(-count // size)


def test_a_batch_follows_from_the_seed_and_the_step():
    walked = Stream(np.arange(50), 8, seed=0)
    steps = [walked(step).tolist() for step in range(20)]
    assert Stream(np.arange(50), 8, seed=0)(17).tolist() == steps[17]
    assert Stream(np.arange(50), 8, seed=1)(17).tolist() != steps[17]
    assert steps[0] != steps[walked.steps_per_epoch]


def test_ranks_take_slices_of_one_batch():
    stream = Stream(np.arange(50), 8, seed=0)
    slices = [next(iter(TrainingBatches(as_given, stream, lambda: 3, rank, 3))) for rank in range(3)]
    assert np.concatenate(slices).tolist() == stream(3).tolist()


@given(st.integers(1, 30), st.integers(1, 4))
def test_ranks_validate_every_item_in_batches_of_the_same_shapes(count, ranks):
    batches = [list(OrderedBatches(as_given, np.arange(count), 4, rank, ranks)) for rank in range(ranks)]
    assert len({tuple(map(len, own)) for own in batches}) == 1
    assert {row for own in batches for batch in own for row in batch} == set(range(count))


def test_balanced_sampling_evens_out_the_classes():
    targets = np.repeat([0, 1], [95, 5])
    stream = BalancedStream(np.arange(100), 10, 0, targets)
    assert np.bincount(targets[np.concatenate([stream(step) for step in range(10)])]).tolist() == [50, 50]


def two_streams(step, rank=0, ranks=1):
    main, other = Stream(np.arange(50), 8, seed=0), Stream(np.arange(100, 105), 8, seed=1)
    batches = TrainingBatches(lambda rows: {"target": torch.tensor(rows)}, main, lambda: step, rank, ranks)
    batches.extra_streams = {"other": other}
    return next(iter(batches)), main(step).tolist(), other(step).tolist()


@given(st.integers(0, 30), st.integers(1, 3))
def test_each_stream_keeps_its_own_length_and_order_on_any_number_of_ranks(step, ranks):
    batches, main, other = zip(*(two_streams(step, rank, ranks) for rank in range(ranks)), strict=True)
    assert torch.cat([batch["target"] for batch in batches]).tolist() == main[0]
    assert torch.cat([of_stream(batch, "other")["target"] for batch in batches]).tolist() == other[0]


def test_each_part_of_a_batch_has_its_share_of_every_stream():
    batch, main, other = two_streams(0)
    parts = in_parts(batch, 2, unit=4)
    assert [part["target"].tolist() for part in parts] == [main[:4], main[4:]]
    assert [part["other/target"].tolist() for part in parts] == [other[:2], other[2:]]
