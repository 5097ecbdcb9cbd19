import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ladle.data.splits import draw_splits

SHARES = {"test": 0.2, "val": 0.1}


def drawn(sizes, seed=0, shares=SHARES):
    strata = np.repeat(np.arange(len(sizes)), sizes)
    return strata, *draw_splits(np.full(len(strata), ""), strata, np.arange(len(strata)), shares, seed)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(0, 9), st.floats(0.01, 0.49))
def test_a_class_is_in_every_split_or_is_named_as_too_small(sizes, seed, share):
    strata, splits, too_small = drawn(sizes, seed, {"test": share, "val": share})
    assert too_small == [stratum for stratum, size in enumerate(sizes) if size < 3]
    for stratum in range(len(sizes)):
        assert set(splits[strata == stratum]) == ({"train"} if stratum in too_small else {"train", "val", "test"})


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 15)), min_size=1, max_size=60))
def test_a_group_never_straddles_splits(items):
    strata, groups = np.array(items).T
    splits, _ = draw_splits(np.full(len(items), ""), strata, groups, SHARES, 0)
    assert all(len(set(splits[groups == group])) == 1 for group in groups)


def test_shares_hold_in_each_class_and_follow_the_seed():
    strata, splits, _ = drawn([100, 20])
    assert np.bincount(strata[splits == "test"]).tolist() == [20, 4]
    assert np.bincount(strata[splits == "val"]).tolist() == [10, 2]
    assert (splits == drawn([100, 20])[1]).all()
    assert (splits != drawn([100, 20], seed=1)[1]).any()


def test_given_splits_are_kept():
    before = np.array(["train"] * 20 + ["test"] * 5 + ["skipped"])
    splits, _ = draw_splits(before, np.zeros(26, int), np.arange(26), SHARES, 0)
    assert (splits[20:] == before[20:]).all()
    assert sorted(splits[:20]) == ["train"] * 18 + ["val"] * 2


@given(st.lists(st.tuples(st.integers(0, 20), st.sampled_from(["", "", "train", "val", "test"])), min_size=1))
def test_earlier_splits_are_kept_and_nothing_joins_the_test_from_a_trained_group(items):
    groups, earlier = map(np.array, zip(*items, strict=True))
    splits, _ = draw_splits(np.full(len(items), ""), np.zeros(len(items), int), groups, SHARES, 0, earlier=earlier)
    assert (splits == earlier)[earlier != ""].all()
    assert (splits[(earlier == "") & np.isin(groups, groups[earlier == "train"])] == "train").all()


def test_groups_that_each_hold_every_class_are_split():
    speakers, digits = np.random.default_rng(0).permutation([(a, b) for a in range(6) for b in range(10)]).T
    splits, too_small = draw_splits(np.full(60, ""), digits, speakers, SHARES, 0)
    assert (too_small, np.unique(splits, return_counts=True)[1].tolist()) == ([], [10, 40, 10])
