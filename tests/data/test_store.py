import os
from pathlib import Path

import numpy as np
import pytest

from ladle.data.codecs.image import ImageCodec, pixels
from ladle.data.sources import open_source
from ladle.data.spec import Spec
from ladle.data.store import open_store
from ladle.data.targets.classes import Classes
from ladle.errors import LadleError
from ladle.files import cache_dir
from ladle.tensors import Dataset
from tests.support import picture, write_classes

CODEC = ImageCodec(shape=(3, 16, 16))


@pytest.fixture
def files(tmp_path):
    return open_source(write_classes(tmp_path / "data", {"red": 6})).items


def test_items_are_decoded_once(files, monkeypatch):
    first = open_store(files, CODEC)
    monkeypatch.setattr(ImageCodec, "decode", None)
    np.testing.assert_array_equal(open_store(files, CODEC).array, first.array)


def test_a_changed_file_or_spec_is_decoded_anew(files):
    first = open_store(files, CODEC)
    assert open_store(files, ImageCodec(shape=(3, 8, 8))).array.shape == (6, 8, 8, 3)
    picture((0, 0, 0), 1).save(files[0])
    second = open_store(files, CODEC)
    np.testing.assert_array_equal(second.array[0], picture((0, 0, 0), 1))
    assert [a == b for a, b in zip(first.hashes, second.hashes, strict=True)] == [False] + [True] * 5


def test_a_damaged_store_is_rebuilt(files):
    first = open_store(files, CODEC)
    expected = first.array.copy()
    os.truncate(cache_dir("stores", first.key) / "rows.npy", 200)
    np.testing.assert_array_equal(open_store(files, CODEC).array, expected)


def test_unreadable_files_are_named_and_skipped_up_to_a_share(files, capsys):
    files[0].write_text("no picture")
    assert Dataset.decode(open_source(Path("data")), Spec(CODEC, Classes())).splits.tolist() == ["skipped"] + [""] * 5
    assert "red/000.png (not an image)" in capsys.readouterr().err
    files[1].write_text("no picture")
    with pytest.raises(LadleError, match="2 of 6 items cannot be read"):
        Dataset.decode(open_source(Path("data")), Spec(CODEC, Classes()))


def test_what_could_not_be_read_is_tried_again(files, monkeypatch):
    with monkeypatch.context() as lacking:
        lacking.setattr(pixels, "FORMATS", ("JPEG",))
        assert len(open_store(files, CODEC).errors) == 6
    assert not open_store(files, CODEC).errors
