"""Layouts and files as other tools leave them."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import soundfile
from PIL import Image

from ladle.data import Reading
from ladle.data.codecs.sound.recordings import read_wave
from ladle.data.sources import open_source
from ladle.errors import LadleError
from ladle.tasks.anomaly.pixels import read_mask
from tests.support import cli, ended, picture, refusal, spawn, tone, write_table

SQUARE = np.pad(np.full((4, 4), 255, np.uint8), 6)


def write(*names, mask=False):
    for seed, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        (Image.fromarray(SQUARE) if mask else picture((120, 120, 120), [seed, len(name), *name.encode()])).save(name)


def test_splits_may_lie_inside_the_classes():
    write(
        *(f"pets/{kind}/{split}/{at}.png" for kind in ("cat", "dog") for split in ("Train", "test") for at in range(2))
    )
    index = open_source("pets")
    assert {
        (name.rpartition("/")[0], label, split)
        for name, label, split in zip(index.names, index.labels, index.splits, strict=True)
    } == {(f"{kind}/{split}", kind, split.lower()) for kind in ("cat", "dog") for split in ("Train", "test")}


def test_a_kind_of_vehicle_is_no_split():
    write("things/vehicle/train/1.png", "things/vehicle/bus/1.png", "things/animal/cat/1.png")
    assert not any(open_source("things").splits)


def test_several_products_are_not_pooled():
    parts = ("train/good", "test/good", "test/spot")
    write(*(f"parts/{product}/{part}/{at}.png" for product in ("bolt", "nut") for part in parts for at in range(5)))
    for more in ([], ["data.good=[bolt,nut]"]):
        assert "parts/bolt" in refusal(
            "train", "recipe=anomaly", "net=small_conv", "data.size=16", "data.path=parts", *more
        )


def test_a_folder_of_masks_belongs_to_the_image_that_it_is_named_after():
    write(*(f"parts/{part}/00{at}.png" for part in ("train/good", "test/spot") for at in range(3)))
    write(*(f"parts/ground_truth/spot/{name}.png" for name in ("000/000", "001/000", "001/001", "002/000")), mask=True)
    found = {image.stem: [mask.parent.name for mask in masks] for image, masks in open_source("parts").masks.items()}
    assert found == {"000": ["000"], "001": ["001", "001"], "002": ["002"]}


def test_a_numbered_class_is_not_taken_for_an_image():
    names = [f"{kind}/{at}.png" for kind in "12" for at in "12"]
    write(*(f"data/images/{name}" for name in names))
    write(*(f"data/masks/{name}" for name in names), mask=True)
    masks = open_source("data").masks
    assert [mask.parts[-2:] for (mask,) in masks.values()] == [image.parts[-2:] for image in masks]
    assert len(masks) == 4


@pytest.mark.parametrize("colour", [0, 255])
@pytest.mark.parametrize("painted", [SQUARE, 0 * SQUARE])
def test_what_is_painted_on_a_clear_mask_is_the_defect(colour, painted):
    Image.fromarray(np.dstack([np.full((16, 16, 3), colour, np.uint8), painted])).save("mask.png")
    assert np.array_equal(read_mask(Path("mask.png"), (16, 16)), painted > 0)


def test_a_split_word_on_one_side_does_not_hide_the_targets():
    write(*(f"data/Training_Images/{at}.jpg" for at in range(4)))
    write(*(f"data/Ground_Truth/{at}.png" for at in range(4)), mask=True)
    index = open_source("data", Reading(target="auto"))
    assert [file.stem for file in index.target_images] == [file.stem for file in index.items] == list("0123")


@pytest.mark.parametrize(
    "cell",
    ["/data/local-files/?d=images/a%20{}.png", "/data/local-files/?d=images%5Ca%20{}.png", "images/a%20{}.png?v=2"],
)
def test_a_file_may_be_named_by_a_url(cell):
    write(*(f"data/images/a {at}.png" for at in range(4)))
    write_table("data/export.csv", image=[cell.format(at) for at in range(4)], choice=["x", "y"] * 2)
    assert [file.name for file in open_source("data", Reading(label="choice")).items] == [
        f"a {at}.png" for at in range(4)
    ]


def test_a_name_that_fits_a_photo_and_its_mask_means_the_photo():
    write(*(f"data/images/p{at}.jpg" for at in range(4)))
    write(*(f"data/masks/p{at}.png" for at in range(4)), mask=True)
    write_table("data/labels.csv", image=[f"p{at}" for at in range(4)], label=["x", "y"] * 2)
    assert [file.suffix for file in open_source("data/labels.csv").items] == [".jpg"] * 4


def test_a_recording_whose_header_was_never_finished_has_its_samples():
    soundfile.write("whole.wav", tone(300), 8000)
    whole = Path("whole.wav").read_bytes()
    Path("cut.wav").write_bytes(cut := whole[:4] + bytes([36, 0, 0, 0]) + whole[8:40] + bytes(4) + whole[44:])
    assert np.array_equal(*(read_wave(Path(name), 8000, 0.1, 0.1) for name in ("cut.wav", "whole.wav")))
    assert Path("cut.wav").read_bytes() == cut


def test_parquet_may_have_a_binary_column_and_nanoseconds_without_pandas():
    times = pa.array([10**18 + at * 10**14 + 1 for at in range(20)], pa.timestamp("ns"))
    columns = {"blob": [b"\xff"] * 20, "when": times, "size": [at % 7 for at in range(20)], "label": ["a", "b"] * 10}
    pyarrow.parquet.write_table(pa.table(columns), "table.parquet")
    assert "Leaving out blob" in cli("inspect", "table.parquet").err
    Path("pandas.py").write_text("raise ImportError")
    program = "from ladle.data.sources import open_source; print(open_source('table.parquet').reading.input)"
    assert ended(spawn(sys.executable, "-c", program)).out.strip() == "['when', 'size']"


def test_files_inside_parquet_are_not_left_out_in_silence():
    pyarrow.parquet.write_table(
        pa.table({"image": [{"bytes": b"x", "path": "a"}] * 4, "label": [0, 1] * 2}), "t.parquet"
    )
    with pytest.raises(LadleError, match=r"holds files inside it, in image\.bytes"):
        open_source("t.parquet")
