import gzip
import io
import struct
import tarfile

import numpy as np
import pytest

from ladle.data.reading import Reading
from ladle.data.sources import open_source
from ladle.errors import LadleError

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(0, 256, (4, 28, 28), dtype=np.uint8)
COLOUR = RANDOM.integers(0, 256, (4, 3, 32, 32), dtype=np.uint8)
LABELS = np.array([9, 0, 0, 3], np.uint8)


def write_idx(folder):
    for split in ("train", "t10k"):
        for name, array in (("images-idx3", GREY), ("labels-idx1", LABELS)):
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            (folder / f"{split}-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))


def write_cifar(folder):
    records = np.hstack([LABELS[:, None], COLOUR.reshape(4, -1)]).tobytes()
    with tarfile.open(folder / "cifar-10-binary.tar.gz", "w:gz") as archive:
        for name in [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]:
            entry = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            entry.size = len(records)
            archive.addfile(entry, io.BytesIO(records))


@pytest.mark.parametrize(
    ("name", "write", "first", "label"),
    [
        ("mnist", write_idx, GREY[0, ..., None], "9"),
        ("fashion_mnist", write_idx, GREY[0, ..., None], "Ankle boot"),
        ("cifar10", write_cifar, COLOUR[0].transpose(1, 2, 0), "truck"),
    ],
)
def test_downloaded_once_or_read_from_a_copy(name, write, first, label, serve, tmp_path):
    write(tmp_path)
    serve(name)
    indexes = [open_source(tmp_path, Reading(name=name)), open_source(name)]
    for file in tmp_path.glob("*.gz"):
        file.unlink()
    for index in [*indexes, open_source(name)]:
        np.testing.assert_array_equal(index.items[0].values, first)
        assert (index.labels[0], index.splits[0], index.splits[-1]) == (label, "train", "test")


def test_a_wrong_checksum_is_refused_and_not_kept(serve, tmp_path):
    write_cifar(tmp_path)
    serve("cifar10")
    (tmp_path / "cifar-10-binary.tar.gz").write_bytes(b"something else")
    with pytest.raises(LadleError, match=r"checksum is wrong.*data\.path"):
        open_source("cifar10")
    assert not list((tmp_path / "cache").rglob("*.gz"))


def test_a_failed_download_names_the_way_round_it(serve, tmp_path):
    write_cifar(tmp_path)
    serve("cifar10")
    (tmp_path / "cifar-10-binary.tar.gz").unlink()
    with pytest.raises(LadleError, match=r"Cannot download.*data\.path"):
        open_source("cifar10")


def test_a_wrong_or_damaged_copy(tmp_path):
    with pytest.raises(LadleError, match="not a copy of mnist"):
        open_source(tmp_path, Reading(name="mnist"))
    write_idx(tmp_path)
    file = tmp_path / "train-images-idx3-ubyte.gz"
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(LadleError, match="damaged"):
        open_source(tmp_path, Reading(name="mnist"))
