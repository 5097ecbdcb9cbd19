"""The data sets that go by a name. Each is downloaded with a checksum, or read from a local copy."""

import errno
import gzip
import struct
import tarfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from ladle.console import log
from ladle.data.index import Index
from ladle.data.items import Array
from ladle.data.sources.archives import unpacked
from ladle.data.sources.arrays import index_arrays
from ladle.data.sources.folders import index_folder
from ladle.data.sources.listing import Listing
from ladle.errors import LadleError, NotThere
from ladle.files import cache_dir


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str


@dataclass(frozen=True)
class NamedSet:
    """`read` indexes a folder that holds `files`, and raises `FileNotFoundError` for one that does not."""

    read: Callable[[Path], Index]
    files: Mapping[str, Download]
    classes: Sequence[str] = ()


def _read_digits(_: Path) -> Index:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return index_arrays({"x": digits.images, "y": digits.target}, "digits")


def _read_idx(folder: Path, name: str) -> Array:
    plain = folder / name
    content = plain.read_bytes() if plain.is_file() else gzip.decompress((folder / f"{name}.gz").read_bytes())
    dimensions = content[3]
    shape = struct.unpack_from(f">{dimensions}I", content, 4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * dimensions).reshape(shape)


def _read_mnist(folder: Path) -> Index:
    folder = folder / "raw" if (folder / "raw").is_dir() else folder  # Where torchvision keeps them.
    arrays = {}
    for split, prefix in (("train", "train"), ("test", "t10k")):
        arrays[f"x_{split}"] = _read_idx(folder, f"{prefix}-images-idx3-ubyte")
        arrays[f"y_{split}"] = _read_idx(folder, f"{prefix}-labels-idx1-ubyte")
    return index_arrays(arrays, str(folder))


def _read_cifar(folder: Path) -> Index:
    """Read the binary edition, packed or not. The Python edition is a pickle, which Ladle does not open."""
    files = {file.name: file.read_bytes() for pattern in ("*.bin", "*/*.bin") for file in folder.glob(pattern)}
    if "test_batch.bin" not in files:
        with tarfile.open(folder / "cifar-10-binary.tar.gz") as archive:
            files = {Path(entry.name).name: file.read() for entry in archive if (file := archive.extractfile(entry))}
    arrays = {}
    for split, names in (("train", [f"data_batch_{n}.bin" for n in range(1, 6)]), ("test", ["test_batch.bin"])):
        records = np.frombuffer(b"".join(files[name] for name in names), np.uint8).reshape(-1, 1 + 3 * 32 * 32)
        arrays[f"x_{split}"], arrays[f"y_{split}"] = records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0]
    return index_arrays(arrays, str(folder))


def _read_lfw(folder: Path, *editions: str) -> Index:
    """A folder for each person, inside one that lies beside the protocol files. A download is unpacked first."""
    for edition in editions:
        people, archive = folder / edition, folder / f"{edition.replace('_', '-')}.tgz"
        if not people.is_dir() and archive.is_file():
            people = unpacked(archive) / edition
        if people.is_dir():
            files = Listing.of(people)
            return replace(index_folder(files.only(files.are_media("image"))), root=folder)
    raise FileNotFoundError(errno.ENOENT, "", folder / editions[0])


def _lfw_files(archive: str, number: int, sha256: str) -> dict[str, Download]:
    """LFW's own site is gone. This is the mirror that scikit-learn uses."""
    files = {
        archive: (number, sha256),
        "pairsDevTrain.txt": (5976012, "1d454dada7dfeca0e7eab6f65dc4e97a6312d44cf142207be28d688be92aabfa"),
        "pairsDevTest.txt": (5976009, "7cb06600ea8b2814ac26e946201cdb304296262aad67d046a16a7ec85d0ff87c"),
        "pairs.txt": (5976006, "ea42330c62c92989f9d7c03237ed5d591365e89b3e649747777b70e692dc1592"),
    }
    site = "https://ndownloader.figshare.com/files"
    return {name: Download(f"{site}/{number}", f"sha256:{sha256}") for name, (number, sha256) in files.items()}


def _idx_files(site: str, *md5s: str) -> dict[str, Download]:
    names = [f"{split}-{part}-ubyte.gz" for split in ("train", "t10k") for part in ("images-idx3", "labels-idx1")]
    return {name: Download(f"{site}/{name}", f"md5:{md5}") for name, md5 in zip(names, md5s, strict=True)}


NAMED_SETS = {
    "digits": NamedSet(_read_digits, {}),
    "mnist": NamedSet(
        _read_mnist,
        _idx_files(
            "https://ossci-datasets.s3.amazonaws.com/mnist",
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
    ),
    "fashion_mnist": NamedSet(
        _read_mnist,
        _idx_files(
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
        ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    ),
    "cifar10": NamedSet(
        _read_cifar,
        {
            "cifar-10-binary.tar.gz": Download(
                "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz", "md5:c32a1d4ab5d03f1284b67883e8d87530"
            )
        },
        ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
    ),
    "lfw": NamedSet(
        lambda folder: _read_lfw(folder, "lfw", "lfw_funneled"),
        _lfw_files("lfw.tgz", 5976018, "055f7d9c632d7370e6fb4afc7468d40f970c34a80d4c6f50ffec63f5a8d536c0"),
    ),
    "lfw_funneled": NamedSet(
        lambda folder: _read_lfw(folder, "lfw_funneled"),
        _lfw_files("lfw-funneled.tgz", 5976015, "b47c8422c8cded889dc5a13418c4bc2abbda121092b3533a83306f90d900100a"),
    ),
}


def download(name: str) -> Path:
    """The folder in the cache that holds the set's files, fetched if need be and checked."""
    folder = cache_dir("downloads", name)
    for file, source in NAMED_SETS[name].files.items():
        import pooch

        pooch.get_logger().setLevel("WARNING")
        with FileLock(folder / ".lock"):
            if not (folder / file).exists():
                log.info(f"Downloading {source.url}")
            try:
                pooch.retrieve(source.url, source.checksum, file, folder)
            except (OSError, ValueError) as error:
                why = "the connection failed" if isinstance(error, OSError) else "its checksum is wrong"
                raise LadleError(
                    f"Cannot download {source.url}: {why}. Try again, or give a local copy as data.path=FOLDER."
                ) from error
    return folder


def index_named(name: str, folder: Path | None = None) -> Index:
    named = NAMED_SETS[name]
    if folder is not None and not named.files:
        raise NotThere(f"data={name} is built in, and takes no data.path. Use data=files for your own data.")
    folder = folder or download(name)
    try:
        index = named.read(folder)
        if named.classes:
            index.labels = [named.classes[int(label)] for label in index.labels]
            index.class_order, index.integer_labels = named.classes, False
    except (FileNotFoundError, NotADirectoryError) as error:
        raise NotThere(
            f"{folder} is not a copy of {name}: {error.filename} is missing. Use data=files for your own data."
        ) from error
    except (OSError, ValueError, EOFError, LookupError, struct.error, zlib.error, tarfile.TarError) as error:
        raise LadleError(f"The copy of {name} in {folder} is damaged: {error}") from error
    index.origin = name
    return index
