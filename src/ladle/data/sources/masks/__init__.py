"""Tell the masks in a folder from the images that they belong to."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from ladle.data.codecs.image.pixels import read_pixels
from ladle.data.hashes import is_repeated
from ladle.data.items import Array, BadItem
from ladle.data.sources.listing import Listing
from ladle.data.sources.masks.image_pairs import TARGET_ENDING, TARGET_FOLDERS, nearest

LOSSLESS = (".png", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".pbm")
LOOKED_AT = 3  # Of the candidates in each folder.
MOST_COLOURS = 32

is_for_masks = re.compile(TARGET_FOLDERS, re.IGNORECASE).fullmatch


def find_masks(files: Listing) -> list[tuple[Path, Path]]:
    """Each mask with its image. A mask is named after it, lies or ends as masks do, and is flat where the image is not.

    The names alone would not do, since `mask/1.jpg` and `no_mask/1.jpg` may be two classes of faces.
    """
    images, named = defaultdict(list), []
    for file in files.only(_may_be_paired(files.names)):
        stem = TARGET_ENDING.sub("", file.stem)
        if stem != file.stem or any(map(is_for_masks, file.parts[len(files.root.parts) : -1])):
            named.append((file, stem))
        else:
            images[stem].append(file)
    # A folder of masks that is named after an image holds that image's, unless images have such a folder too.
    owners = images.keys() - {folder for own in images.values() for file in own for folder in file.parent.parts}
    named = [(file, file.parent.name if file.parent.name in owners else stem) for file, stem in named]
    pairs = [(file, image) for file, stem in named for image in nearest(file, images.get(stem, []))]
    for namesakes in images.values():
        photos = {file.parent: file for file in namesakes if file.suffix.lower() not in LOSSLESS}
        pairs += [(file, photos[file.parent]) for file in namesakes if photos.get(file.parent, file) != file]

    by_folder = defaultdict(list)
    for mask, image in pairs:
        by_folder[mask.parent].append((mask, image))
    return [pair for own in by_folder.values() if _are_masks(own[:LOOKED_AT]) for pair in own]


def _may_be_paired(names: Sequence[str]) -> Array:
    """Say for each file whether it shares its stem with a likely mask, a mask's folder, or a file beside it."""
    stems, places, is_named = np.zeros(len(names), int), np.zeros(len(names), int), np.zeros(len(names), bool)
    holds_masks = lru_cache(lambda folder: any(map(is_for_masks, folder.split("/"))))
    for row, name in enumerate(names):
        folder, _, file = name.rpartition("/")
        whole = file if file.endswith(".") else file.rsplit(".", 1)[0]
        stem = TARGET_ENDING.sub("", whole)
        stems[row], places[row], is_named[row] = hash(stem), hash((folder, stem)), stem != whole or holds_masks(folder)
    folders = [hash(names[row].split("/")[-2]) for row in np.flatnonzero(is_named).tolist() if "/" in names[row]]
    return np.isin(stems, [*stems[is_named | is_repeated(places)], *folders])


def _are_masks(pairs: Sequence[tuple[Path, Path]]) -> bool:
    return all(_is_flat(mask) for mask, _ in pairs) and not all(_is_flat(image) for _, image in pairs)


def _is_flat(file: Path) -> bool:
    with contextlib.suppress(BadItem):
        grey = read_pixels(file, 1, None)[..., 0]
        return len(np.unique(grey)) <= MOST_COLOURS or bool((grey[:, 1:] == grey[:, :-1]).mean() > 0.9)
    return False
