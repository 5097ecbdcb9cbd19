"""Index a folder of images that each have a mask or a target image."""

import re
from collections.abc import Sequence
from pathlib import Path

from ladle.console import log
from ladle.data.index import Index
from ladle.data.lazy import extended
from ladle.data.sources.split_names import split_in_name
from ladle.errors import LadleError, NotThere, counted, listed

TARGET_FOLDERS = r"(.*[_ -])?(targets?|masks?|labels?|annotations?|gt|ground_truth|clean|outputs?)"
TARGET_ENDING = re.compile(r"[_-](mask|target|gt|label|seg)$", re.IGNORECASE)


def index_pairs(root: Path, files: Sequence[Path], target: str) -> Index:
    """Files below the folder named `target` are targets. Each goes with the other file of its name and split."""
    is_target = re.compile(TARGET_FOLDERS if target == "auto" else re.escape(target), re.IGNORECASE).fullmatch
    inputs, targets = [], dict[tuple[str, str], list[Path]]()
    for file in files:
        *folders, _ = file.parts[len(root.parts) :]
        split = split_in_name(" ".join(folders))
        if any(map(is_target, folders)):
            for stem in {file.stem, TARGET_ENDING.sub("", file.stem)}:
                targets.setdefault((split, stem), []).append(file)
        else:
            inputs.append((split, file))
    if not inputs or not targets:
        raise NotThere(
            f"{root} needs a folder of inputs, and one of targets with the same file names, such as images/ and "
            "masks/. Name another folder of targets as data.target."
        )
    has_splits = any(split for split, _ in targets)  # Otherwise a word such as `Training_Images` is no obstacle.
    index, alone = Index(str(root), root=root), []
    for split, file in inputs:
        name, found = (
            file.relative_to(root).as_posix(),
            nearest(file, targets.get((split if has_splits else "", file.stem), [])),
        )
        if len(found) > 1:
            raise LadleError(f"The target of {name} could be any of {listed(found, 3)}. Set data.target to a folder.")
        if found:
            index.add([name], [file], None, split)
            index.target_images = extended(index.target_images, found)
        else:
            alone.append(name)
    if len(alone) > len(index) or len(set(index.target_images)) < len(index):
        why = f"no target for {listed(alone, 3)}" if len(alone) > len(index) else "several inputs for one target"
        raise LadleError(f"{root} has {why}. An input and its target have the same name, apart from the extension.")
    if alone:
        log.warning(f"Skipping {counted(len(alone), 'image')} with no target: {listed(alone, 3)}.")
    return index


def nearest(file: Path, others: list[Path]) -> list[Path]:
    """Those that have the most names of folders in common with it."""
    folders = set(file.parent.parts)
    shared = [len(folders.intersection(other.parent.parts)) for other in others]
    most = max(shared, default=0)
    return [other for other, count in zip(others, shared, strict=True) if count == most]
