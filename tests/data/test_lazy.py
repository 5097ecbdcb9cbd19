import pickle

import numpy as np

from ladle.data import hashes
from ladle.data.lazy import Lazy, Strings, extended, taken
from ladle.data.splits import copies
from ladle.files import digest

ODD = ["b", "", "é", "\udcff", "a\0b", "😀", "it's", "b"]


def test_strings_behave_as_their_list():
    strings = Strings(ODD)
    assert strings == ODD
    assert strings != ODD[:-1]
    assert (strings[-2], strings[np.int64(2)], strings[1::3]) == (ODD[-2], ODD[2], ODD[1::3])
    assert pickle.loads(pickle.dumps(strings)) == ODD


def test_parts_are_joined_and_picked_from():
    both = extended(extended([], Lazy(str, range(2))), Strings("xy"))
    assert both == ["0", "1", "x", "y"]
    assert taken(both, np.array([3, 0])) == ["y", "0"]
    assert extended(both, iter("z"))[-2:] == ["y", "z"]


def test_the_fingerprint_is_that_of_the_whole_sorted_list(monkeypatch):
    monkeypatch.setattr(hashes, "SORTED_AT_ONCE", 3)
    columns = ODD, list("zyxwvuts"), ODD[::-1]
    assert hashes.fingerprint_of(*columns) == digest(repr(sorted(zip(*columns, strict=True))))


def test_near_copies_do_not_depend_on_the_size_of_a_block(monkeypatch):
    generator = np.random.default_rng(0)
    originals = np.column_stack([np.full(50, 10), generator.normal(size=(50, copies.SKETCH))])
    sketches = (np.tile(originals, (2, 1)) + generator.normal(0, 1e-3, (100, 1))).astype(np.float32)
    monkeypatch.setattr(copies, "BLOCK", 1)
    assert copies.near_copies(sketches).tolist() == [*range(50)] * 2
