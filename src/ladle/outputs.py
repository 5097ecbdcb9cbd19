"""The one rule for every path that a user names as an output: it replaces only an earlier output of the same kind."""

import contextlib
import csv
import json
import mmap
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ladle.errors import LadleError
from ladle.files import cache_dir, digest, read_json, write_text

RUN_CONTENTS = (
    *("config.yaml", "run.json", "results.json", "report.html", "seen.npz"),
    *("splits.csv", "pairs.csv", "metrics.csv", "out_of_fold.csv", "to_label.csv"),
    *("checkpoints", "model", "members", "folds", "final", "scored", "borrowed", "media", "code", "model.ckpt"),
)
MODEL_CONTENTS = (
    *("model.json", "weights.safetensors", "arrays.safetensors", "README.md"),
    *("tokenizer.json", "detector.onnx", "quick.onnx", "seen.npz", "encoder", "code"),
)
BUNDLE_LIST = "model/files.json"

Kind = Callable[[Path], bool]  # It says whether what lies at a path is an output of this kind.
Data = Iterable[str | os.PathLike[str]]  # What the command reads, and what its model was trained on.


def claim(path: str | os.PathLike[str], kind: Kind, data: Data = ()) -> Path:
    """Return the place at which to write an output, or refuse it if anything would be lost."""
    named = Path(path).expanduser()
    if named.is_char_device() or named.is_fifo():
        return named
    place = Path(os.path.realpath(named))  # An atomic write would replace a link, and not what lies behind it.
    if kind in (is_model, is_bundle) and Path.cwd().is_relative_to(place):  # Such a folder is replaced whole.
        raise LadleError(f"{named} is the working directory, or holds it. Name a folder inside it.")
    for part in (place, *place.parents[:-1]):
        for owner, mark, needed in (("run", "run.json", RUN_CONTENTS), ("model", "model.json", MODEL_CONTENTS)):
            if part.name in needed and (part.parent / mark).is_file():
                raise LadleError(f"{named} is part of the {owner} in {part.parent}. Choose another output.")
    if place.is_dir() and kind not in (has_receipt, is_model, is_bundle):
        raise LadleError(f"{named} is a folder. Name a file to write.")
    if not place.exists() or not (any(place.iterdir()) if place.is_dir() else place.stat().st_size):
        return place if named.is_symlink() else named
    for source in _existing(data):
        if source.is_relative_to(place) or (kind is has_receipt and place.is_relative_to(source)):
            raise LadleError(
                f"{named} is data of this command or of its run, and would be lost. Choose another output."
            )
    with contextlib.suppress(OSError, ValueError, LadleError, zipfile.BadZipFile):
        if kind(place):
            return place if named.is_symlink() else named
    what = "holds files that are" if place.is_dir() else "exists, and is"
    raise LadleError(f"{named} {what} no earlier output of this kind. Choose another output, or remove it.")


def _existing(data: Data) -> Iterator[Path]:
    for one in filter(None, data):
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # An input may also be a text.
            yield Path(one).expanduser().resolve(strict=True)


def answers(header: Sequence[str]) -> Kind:
    """A verb's CSV is known by its first three columns and its last. Those between depend on the flags."""

    def kind(path: Path) -> bool:
        with path.open(encoding="utf-8", errors="replace") as file:
            found = next(csv.reader([file.readline(csv.field_size_limit())]))
        return [*found[:3], *found[-1:]] == [*header[:3], header[-1]]

    return kind


def is_embeddings(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return {*archive.namelist()} - {"start.npy", "box.npy"} == {"embeddings.npy", "inputs.npy"}


def is_export(path: Path) -> bool:
    """An export has the metadata `ladle`, whose key the protobuf stores with its tag and length."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(b"\x0a\x05ladle\x12") >= 0


def page(template: str) -> Kind:
    def kind(path: Path) -> bool:
        with path.open("rb") as file:
            return f'<meta name="generator" content="Ladle {template}">'.encode() in file.read(1000)

    return kind


def is_model(path: Path) -> bool:
    is_alone = all(
        one.name in MODEL_CONTENTS and (one.is_file() or one.name == "code" or is_model(one)) for one in path.iterdir()
    )
    return is_alone and {"task", "spec", "weights"} <= read_json(path / "model.json").keys()


def bundle_contents(folder: Path) -> dict[str, str]:
    """Return the digest of each file in a bundle, apart from its list and what Python has compiled."""
    files = (one for one in sorted(folder.rglob("*")) if one.is_file() and one.parent.name != "__pycache__")
    names = {file.relative_to(folder).as_posix(): file for file in files}
    return {name: digest(file.read_bytes()) for name, file in names.items() if name != BUNDLE_LIST}


def is_bundle(path: Path) -> bool:
    """A bundle lists its files, so one that has been edited or added to is left alone."""
    return json.loads((path / BUNDLE_LIST).read_bytes()).items() >= bundle_contents(path).items()


def has_receipt(path: Path) -> bool:
    """Pictures, sounds, arrays and rows look like anyone's, so the cache keeps a receipt for those that Ladle wrote."""
    has_folders = path.is_dir() and any(one.is_dir() for one in path.iterdir())
    return not has_folders and _stamps(path).items() <= json.loads(_receipt(path).read_bytes()).items()


@contextlib.contextmanager
def items_output(path: str | os.PathLike[str], data: Data = ()) -> Iterator[Path]:
    """Claim a file or a folder of items. Once the block has written new ones, those of the earlier output go."""
    place = claim(path, has_receipt, data)
    before, is_whole = _stamps(place), False
    try:
        yield place
        is_whole = True
    finally:
        stale = before.items() & _stamps(place).items() if is_whole and place.is_dir() else set()
        for name, _ in stale:
            (place / name).unlink()
        with contextlib.suppress(LadleError):  # Without a cache, the output is only never replaced.
            write_text(_receipt(place), json.dumps(_stamps(place)))


def _receipt(path: Path) -> Path:
    return cache_dir("outputs") / digest(os.path.realpath(path))


def _stamps(path: Path) -> dict[str, str]:
    """Return the size and time of a file, or of each in a folder. Hidden ones, such as a viewer's, are left alone."""
    files = path.glob("[!.]*") if path.is_dir() else [path] if path.is_file() else []
    return {file.name: f"{(stat := file.stat()).st_size} {stat.st_mtime_ns} {stat.st_ino}" for file in files}
