import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

from ladle.data.codecs import Framing
from ladle.data.codecs.registry import codec_class, infer_codec
from ladle.data.reading import Reading
from ladle.data.sources import open_source
from ladle.data.spec import Spec
from ladle.data.targets.classes import Classes
from ladle.errors import LadleError
from ladle.tensors import Dataset, to_array
from tests.support import ended, picture, spawn, write_classes

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 10, 12, 3), dtype=np.uint8)
LABELS = np.array([10, 2, 10, 2, 1, 1])


def decoded(source, **options):
    index = open_source(source, Reading(**options))
    data = Dataset.decode(index, Spec(infer_codec(index, Framing()), Classes.infer(index)))
    return data, data.inputs(np.arange(len(index)))


def test_class_folders(tmp_path):
    write_classes(tmp_path, {"red": 2, "blue": 1})
    (tmp_path / "red" / "notes.txt").write_text("not an image")
    (tmp_path / "red" / "._000.png").write_text("a resource fork")
    index = open_source(tmp_path)
    assert index.names == ["blue/000.png", "red/000.png", "red/001.png"]
    assert (index.labels, index.splits) == (["blue", "red", "red"], ["", "", ""])


def test_a_class_missing_from_a_split_does_not_shift_the_labels(tmp_path):
    write_classes(tmp_path / "Train", {"a": 1, "b": 1})
    write_classes(tmp_path / "valid", {"b": 1})
    data, _ = decoded(tmp_path)
    assert (data.splits.tolist(), data.targets.tolist()) == (["train", "train", "val"], [0, 1, 1])


def test_train_beside_bus_is_a_class(tmp_path):
    assert open_source(write_classes(tmp_path, {"train": 1, "bus": 1})).classes == ("bus", "train")


def test_split_folders_beside_others_are_refused(tmp_path):
    write_classes(tmp_path / "train", {"a": 1})
    write_classes(tmp_path / "extra", {"a": 1})
    with pytest.raises(LadleError, match=r"split folders \(train\) beside other folders \(extra\)"):
        open_source(tmp_path)


def test_a_link_that_loops_is_not_followed(tmp_path):
    write_classes(tmp_path, {"a": 1})
    (tmp_path / "a" / "again").symlink_to(tmp_path)
    assert open_source(tmp_path).names == ["a/000.png"]


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        lambda x: x.transpose(0, 3, 1, 2),
        lambda x: x / 255,
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.int64),
        lambda x: x / 127.5 - 1,
        lambda x: torch.from_numpy(x).permute(0, 3, 1, 2) / 255,
    ],
)
def test_every_form_of_an_image_array_gives_the_same_input(form):
    data, inputs = decoded((form(PIXELS), LABELS))
    assert data.spec.shape == (3, 10, 12)
    assert data.spec.classes == ("1", "2", "10")
    np.testing.assert_allclose(inputs.permute(0, 2, 3, 1), PIXELS / 255, atol=1e-6)


def test_grey_images_and_vectors():
    assert decoded(PIXELS[..., 0])[0].spec.shape == (1, 10, 12)
    data, inputs = decoded(PIXELS[:, 0, 0] - 7.5)
    assert (data.codec.modality, data.spec.shape) == ("vector", (3,))
    np.testing.assert_array_equal(inputs, PIXELS[:, 0, 0] - 7.5)


@pytest.mark.parametrize("labels", [LABELS, LABELS[:, None], LABELS.astype(float), LABELS.astype("S"), list(LABELS)])
def test_forms_of_labels(labels):
    assert open_source((PIXELS, labels)).labels == ["10", "2", "10", "2", "1", "1"]


def test_one_hot_labels():
    assert open_source((PIXELS, np.eye(3)[[2, 1, 2, 1, 0, 0]])).labels == list("212100")


def test_array_files(tmp_path):
    np.savez("split.npz", X_train=PIXELS[:4], y_train=LABELS[:4], test_images=PIXELS[4:], test_labels=LABELS[4:])
    np.savez("odd.npz", scans=PIXELS, masks=PIXELS * 0, kind=LABELS)
    np.savez("plain.npz", PIXELS, LABELS)
    Path("both").mkdir()
    np.save("both/x.npy", PIXELS)
    np.save("both/y.npy", LABELS)
    assert open_source("split.npz").splits == ["train"] * 4 + ["test"] * 2
    for data, inputs in (
        decoded("split.npz"),
        decoded("plain.npz"),
        decoded("both"),
        decoded("both/x.npy", label="both/y.npy"),
        decoded("odd.npz", input="scans", label="kind"),
    ):
        assert data.index.labels == [str(label) for label in LABELS]
        np.testing.assert_array_equal(to_array(data.codec, inputs), PIXELS)
    with pytest.raises(LadleError, match=r"scans, masks, kind.*data\.input"):
        open_source("odd.npz")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ((PIXELS, LABELS[:3]), "6 items, but labels of shape"),
        (LABELS, r"shape \(6,\)"),
        (np.array([["a", "b"]]), "should hold numbers"),
    ],
)
def test_bad_arrays(source, message):
    with pytest.raises(LadleError, match=message):
        open_source(source)


def test_pickled_arrays_are_not_opened():
    np.save("objects.npy", np.array([{}, {}]), allow_pickle=True)
    with pytest.raises(LadleError, match="Python objects"):
        open_source("objects.npy")


def test_kinds():
    sources = PIXELS, PIXELS[:, 0, 0], [picture((0, 0, 0), 0, (80, 100))]
    kinds = [(kind := codec_class(index)).kind(kind.typical(index.items)) for index in map(open_source, sources)]
    assert kinds == ["small images", "vectors", "photos"]


def test_people_called_val_and_dev_are_not_splits(tmp_path):
    assert open_source(write_classes(tmp_path, {"Ann": 1, "Dev": 1, "Val": 1})).classes == ("Ann", "Dev", "Val")


def test_what_lies_beside_the_splits_is_named(tmp_path, capsys):
    write_classes(tmp_path / "train", {"a": 1})
    picture((0, 0, 0), 0).save("cover.png")
    assert open_source(tmp_path).names == ["train/a/000.png"]
    assert "beside the splits: cover.png" in capsys.readouterr().err


def test_arrays_with_no_split_beside_test_arrays_are_for_training():
    arrays = {"x": PIXELS[:4], "y": LABELS[:4], "x_test": PIXELS[4:], "y_test": LABELS[4:]}
    assert open_source(arrays).splits == ["train"] * 4 + ["test"] * 2


def test_a_gap_among_labels_is_no_class():
    assert open_source((PIXELS[:3], np.array(["a", None, np.nan], object))).labels == ["a", "", ""]


def test_a_file_of_arrays_for_each_split():
    np.savez("train.npz", x=PIXELS[:4], y=LABELS[:4])
    np.savez("val.npz", x=PIXELS[4:], y=LABELS[4:])
    assert open_source(".").splits == ["train"] * 4 + ["val"] * 2
    np.savez("train_more.npz", x=PIXELS)
    with pytest.raises(LadleError, match=r"Several files of \. hold an array 'x'"):
        open_source(".")


def test_numpy_labels_beside_a_gap():
    assert open_source((PIXELS, [*LABELS[:5], None])).labels == ["10", "2", "10", "2", "1", ""]


def test_texts_in_a_tuple():
    assert open_source((("good food", "cold", "late"), ("a", "b", "b"))).labels == ["a", "b", "b"]


def test_arrays_that_only_mention_a_split_make_none(capsys):
    np.savez("data.npz", x=PIXELS, y=LABELS, train_idx=np.arange(4), std_dev=np.ones(3))
    assert open_source("data.npz").splits == [""] * 6
    assert "named after train, val" in capsys.readouterr().err


def test_a_pattern_for_the_path_starts_at_the_data(tmp_path):
    write_classes(tmp_path / "photos", {"red_1": 1, "blue_1": 1})
    assert open_source(tmp_path / "photos", Reading(label="^([a-z]+)_1/")).labels == ["blue", "red"]


def test_a_tar_that_starts_like_a_zip():
    write_classes(Path("PKLot"), {"red": 1, "blue": 1})
    with tarfile.open("lots.tar", "w", format=tarfile.GNU_FORMAT) as tar:
        tar.add("PKLot")
    assert open_source("lots.tar").labels == ["blue", "red"]


def test_reading_data_needs_no_torch(colours, sounds, texts):
    script = f"""
import sys
from ladle.data import Reading
from ladle.data.codecs import Framing
from ladle.data.codecs.registry import infer_codec
from ladle.data.sources import open_source

for path in {[*map(str, (colours, sounds, texts))]}:
    index = open_source(path, Reading())
    assert infer_codec(index, Framing()).decode_all(index.items[:2])[0].any()
print("torch" in sys.modules)
"""
    assert ended(spawn(sys.executable, "-c", script)).out == "False\n"
