"""Index a folder of images that each have a mask or a target image."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from ladle.console import log
from ladle.data.index import Index
from ladle.data.sources.split_names import SPLIT_NAMES, split_in_name
from ladle.errors import LadleError, NotThere, counted, listed

TARGET_FOLDERS = r"(.*[_ -])?(targets?|masks?|labels?|annotations?|gt|ground_truth|clean|outputs?)"
TARGET_ENDING = re.compile(r"[_-](mask|target|gt|label|seg)$", re.IGNORECASE)
# Where targets are asked for, the names that well-known data sets give them count too.
MORE_FOLDERS = (
    r"|(.*[_ -])?(segs?|segmentation(s|class)?|trimaps?|gtfine|ground.?truths?|ann(_dir)?)"
    r"|.*annot|(masks?|labels?)[_ -].*"
)
MORE_ENDINGS = re.compile(
    r"([_. -](masks?|target|gt|labels?|seg|segmentation|anno?t?|l|m|gtfine_labelids))+$", re.IGNORECASE
)
INPUT_ENDING = re.compile(r"[_-](image|img|sat|rgb|leftimg8bit)$", re.IGNORECASE)
OF_INSTANCES = re.compile(r"segmentationobject|.*_gtfine_(color|instanceids)", re.IGNORECASE)
PREFIX = re.compile(r"^(mask|label|gt|seg|image|img)[_-]?(?=\d)", re.IGNORECASE)
PHOTOS = (".jpg", ".jpeg")


def index_pairs(root: Path, files: Sequence[Path], target: str) -> Index:
    """Pair each target with the other file of its name and split.

    Targets are the files below a folder named `target`. With auto, they have a usual name for their folder, or else a
    usual ending, or else they are the PNGs beside JPEGs.
    """
    if target == "auto":
        files = [file for file in files if not any(map(OF_INSTANCES.fullmatch, (file.parent.name, file.stem)))]
    pattern = re.compile(TARGET_FOLDERS + MORE_FOLDERS if target == "auto" else re.escape(target), re.IGNORECASE)
    photos = {file.with_suffix("") for file in files if file.suffix.lower() in PHOTOS}
    top = Path(os.path.commonpath([file.parent for file in files] or [root]))  # A wrapper's name says nothing.
    ways = (
        lambda file: any(map(pattern.fullmatch, file.parts[len(top.parts) : -1])),
        lambda file: MORE_ENDINGS.search(file.stem) or re.match(r"(?i)(mask|label|gt|seg)[_-]?\d", file.stem),
        lambda file: file.suffix.lower() not in PHOTOS and file.with_suffix("") in photos,
    )
    each = (set(filter(way, files)) for way in ways[: None if target == "auto" else 1])
    if not (masks := next((found for found in each if 0 < len(found) < len(files)), None)):
        raise NotThere(
            f"{root} needs a folder of inputs, and one of targets with the same file names, such as images/ and "
            "masks/. Name another folder of targets as data.target."
        )
    # If the targets have no splits, a word such as `Training_Images` is no obstacle.
    has_splits = any(split_of(root, file) for file in masks)
    exact, loose = defaultdict(list), defaultdict(list)
    for file in sorted(masks):
        exact[split_of(root, file), file.stem].append(file)
        loose[split_of(root, file), _key(MORE_ENDINGS.sub("", file.stem))].append(file)
    index, alone, targets = Index(str(root), root=root), [], []
    for file in (file for file in files if file not in masks):
        name, split = file.relative_to(root).as_posix(), split_of(root, file)
        splits = dict.fromkeys([split if has_splits else "", ""])
        options = (found for own in splits for found in (exact[own, file.stem], loose[own, _key(file.stem)]))
        if len(found := nearest(file, next(filter(None, options), []))) > 1:
            raise LadleError(f"The target of {name} could be any of {listed(found, 3)}. Set data.target to a folder.")
        if found:
            index.add([name], [file], None, split)
            targets += found
        else:
            alone.append(name)
    if not index or len(set(targets)) < len(index):
        why = "several inputs for one target" if index else f"no target for {listed(alone, 3)}"
        raise LadleError(f"{root} has {why}. An input and its target have the same name, apart from the extension.")
    if alone:
        log.warning(f"Skipping {counted(len(alone), 'image')} with no target: {listed(alone, 3)}.")
    if unused := sorted(file.relative_to(root).as_posix() for file in masks - set(targets)):
        log.warning(f"Leaving out {counted(len(unused), 'target')} with no image: {listed(unused, 3)}.")
    return with_splits(replace(index, target_images=targets))


def _key(stem: str) -> str:
    """Return what an image's name and its target's have in common."""
    return PREFIX.sub("", INPUT_ENDING.sub("", re.sub(r"(?i)\.(jpe?g|png|tiff?)$", "", stem)))


def split_of(root: Path, file: Path) -> str:
    return split_in_name(" ".join(file.parts[len(root.parts) : -1]).replace("annot", " "))


def with_splits(index: Index) -> Index:
    """Drop a split that all items have, unless it is that for training."""
    return replace(index, splits=[""] * len(index)) if set(index.splits) in ({"val"}, {"test"}) else index


def with_listed_splits(index: Index, others: Sequence[Path]) -> tuple[Index, list[Path]]:
    """Go by lists such as Pascal VOC's `Segmentation/train.txt`, if the folders give no splits. Return those too."""
    lists = [file for file in others if file.suffix == ".txt" and file.stem.lower() in SPLIT_NAMES]
    lists = [file for file in lists if "segmentation" in file.parent.name.lower()] or lists
    if any(index.splits):
        return index, []
    found = {
        PureWindowsPath(name).stem if "." in name[-5:] else PureWindowsPath(name).name: SPLIT_NAMES[file.stem.lower()]
        for file in lists
        for name in file.read_text("utf-8-sig", "replace").split()
    }
    splits = [found.get(Path(name).stem, "") for name in index.names]
    return (with_splits(replace(index, splits=splits)), lists) if any(splits) else (index, [])


def nearest(file: Path, others: list[Path]) -> list[Path]:
    """Return those of the others that have the most names of folders in common with a file."""
    folders = set(file.parent.parts)
    shared = [len(folders.intersection(other.parent.parts)) for other in others]
    most = max(shared, default=0)
    return [other for other, count in zip(others, shared, strict=True) if count == most]
