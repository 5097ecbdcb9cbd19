"""Public data sets, as their authors lay them out."""

import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ladle.data.reading import Reading
from ladle.data.sources import open_source
from tests.support import COLOURS, picture, refusal, write_table


def pictures(*names):
    for number, name in enumerate(names):
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        picture(COLOURS["red"], number).save(Path("data", name))


def found(**reading):
    """Each item's file, split and label."""
    index = open_source("data", Reading(**reading))
    return {
        item.relative_to("data").as_posix(): (split, label)
        for item, split, label in zip(index.items, index.splits, index.labels, strict=True)
    }


def test_split_folders_hold_under_one_table():
    pictures(*(names := ["train/a.png", "train/b.png", "test/c.png"]))
    write_table("data/metadata.csv", file_name=names, label=["cat", "dog", "cat"])
    assert list(found().values()) == [("train", "cat"), ("train", "dog"), ("test", "cat")]


def test_a_table_of_one_hot_classes_in_each_split():
    for split in ("train", "valid"):
        pictures(f"{split}/a.jpg", f"{split}/b.jpg")
        Path("data", split, "_classes.csv").write_text("filename, cat, dog\na.jpg, 0, 1\nb.jpg, 1, 0\n")
    index = open_source("data")
    assert [item.parent.name for item in index.items] == ["train", "train", "valid", "valid"]
    assert index.splits == ["train", "train", "val", "val"]
    assert [label.strip('[]"') for label in index.labels] == ["dog", "cat"] * 2


def test_a_table_in_a_folder_of_its_own_and_what_it_leaves_out(capsys):
    pictures("images/a.png", "images/b.png", "images/spare.png")
    Path("data/meta").mkdir()
    Path("data/notes.pdf").write_text("%PDF")
    write_table("data/meta/clips.csv", filename=["a.png", "b.png"], fold=[1, 2], category=["cat", "dog"])
    assert found() == {"images/a.png": ("", "cat"), "images/b.png": ("", "dog")}
    said = capsys.readouterr().err
    assert all(name in said for name in ("images/spare.png", "notes.pdf", "fold"))


def test_labels_in_the_names_of_files():
    pictures("recordings/3_anna.png", "recordings/7_anna.png")
    assert "data.label='^([^_]+)'" in refusal("train", "recipe=classifier", "data.path=data")
    assert [label for _, label in found(label=r"^(\d)_").values()] == ["3", "7"]
    assert "matches none" in refusal("train", "recipe=classifier", "data.path=data", r"data.label=^(x)_")


@pytest.mark.parametrize("mask", ["{}/{}_mask.png", "{}/masks/{}.png", "{}/{}.png"])
def test_masks_are_no_items(mask, capsys):
    pictures(*(names := ["cat/1.jpg", "cat/2.jpg", "dog/3.jpg"]))
    for name in map(Path, names):
        (file := Path("data", mask.format(name.parent, name.stem))).parent.mkdir(exist_ok=True)
        Image.fromarray(np.tri(16, dtype=np.uint8) * 255).save(file)
    assert list(found()) == names
    assert "3 files as masks of other images" in capsys.readouterr().err


def test_faces_with_masks_are_a_class():
    pictures("mask/1.png", "no_mask/1.png")
    assert [label for _, label in found().values()] == ["mask", "no_mask"]


@pytest.mark.parametrize("folders", [("images", "annotations"), ("fold1", "fold2")])
def test_folders_that_are_no_classes_bring_a_question(folders):
    pictures(*(f"{folder}/{folder}{number}.png" for folder in folders for number in range(5)))
    assert "data.force_labels=true" in refusal("train", "recipe=classifier", "data.path=data")
    assert {label for _, label in found(force_labels=True).values()} == set(folders)


def test_a_folder_that_is_marked_as_no_class(capsys):
    pictures("yes/1.png", "no/2.png", "_background_noise_/3.png")
    Path("data/testing_list.txt").write_text("yes/1.png\n")
    assert list(found()) == ["no/2.png", "yes/1.png"]
    said = capsys.readouterr().err
    assert "_background_noise_" in said
    assert "testing_list.txt" in said


def test_splits_in_the_suffixes():
    Path("data").mkdir()
    Path("data/set.data").write_text("1.5, 7, lo\n2.5, ?, hi\n" * 3)
    Path("data/set.test").write_text("|1x3 Cross validator\n" + "1.5, 8, lo.\n2.5, 9, hi.\n" * 2)
    Path("data/set.names").write_text("What the columns mean.")
    index = open_source("data")
    assert Counter(zip(index.splits, index.labels, strict=True)) == {
        **{("train", label): 3 for label in ("lo", "hi")},
        **{("test", label): 2 for label in ("lo", "hi")},
    }


def test_texts_and_labels_in_parallel_files():
    Path("data").mkdir()
    for split in ("train", "test"):
        Path(f"data/{split}_text.txt").write_text(f"fine, {split}\nawful; {split}\n")
        Path(f"data/{split}_labels.txt").write_text("1\n0\n")
    index = open_source("data")
    assert index.items == ["fine, train", "awful; train", "fine, test", "awful; test"]
    assert index.labels == ["1", "0"] * 2


def test_shards():
    Path("data").mkdir()
    for name, text in (("train-00000-of-00002", "a"), ("train-00001-of-00002", "b"), ("test-00000-of-00001", "c")):
        write_table(f"data/{name}.csv", text=[text], label=["x"])
    index = open_source("data")
    assert (index.items, index.splits) == (["a", "b", "c"], ["train", "train", "test"])


def test_names_in_a_zip_go_by_the_encoding():
    pictures("1.png")
    with zipfile.ZipFile("pets.zip", "w") as packed:
        for name in ("AA", "BB"):
            packed.write("data/1.png", f"{name}/1.png")
    content = Path("pets.zip").read_bytes()
    Path("pets.zip").write_bytes(content.replace(b"AA/", "猫/".encode("gbk")).replace(b"BB/", "狗/".encode("gbk")))
    assert set(open_source("pets.zip", Reading(encoding="gbk")).labels) == {"猫", "狗"}
