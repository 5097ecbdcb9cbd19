"""Index images whose objects are outlined in COCO's JSON, YOLO's text files or LabelMe's files.

Each image's target is a mask that is drawn when it is wanted. It has 0 for the background, and classes from 1 on.
"""

import base64
import contextlib
import io
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from ladle.console import log
from ladle.data.codecs.image.pixels import measure
from ladle.data.index import Index, MaskClass
from ladle.data.items import Array, BadItem, Item
from ladle.data.lazy import Lazy
from ladle.data.sources.masks.image_pairs import nearest, split_of, with_splits
from ladle.data.sources.split_names import split_in_name
from ladle.errors import LadleError, counted, first_line, listed
from ladle.files import Json

MOST_CLASSES = 254
Size = tuple[int, int]


class Outlined(NamedTuple):
    image: Path
    split: str
    size: Size
    shapes: Sequence[tuple[str, Callable[[Size], Array]]]  # Each has its class, and marks its pixels. Later ones cover.


def index_outlines(
    root: Path, images: Sequence[Path], others: Sequence[Path], names: Sequence[str]
) -> tuple[Index, list[Path]] | None:
    """Return the index and the files that it comes from, if any outline objects. YOLO's numbers stand for `names`."""
    by_stem, found, read = defaultdict(list), list[Outlined](), list[Path]()
    for image in images:
        by_stem[image.stem].append(image)
    for file in others:
        with _naming(file):
            namesakes = nearest(file, by_stem.get(file.stem, []))[:1]
            content = json.loads(file.read_bytes()) if file.suffix.lower() == ".json" else None
            if isinstance(content, dict) and {"images", "annotations", "categories"} <= content.keys():
                own = list(_coco(root, file, content, by_stem))
            elif isinstance(content, dict) and "shapes" in content and namesakes:
                own = [_labelme(root, namesakes[0], content)]
            else:
                own = [_yolo(root, namesakes[0], file, names)] if file.suffix.lower() == ".txt" and namesakes else []
        found += own
        read += [file] if own else []
    if not (classes := {name for one in found for name, _ in one.shapes}):
        return None
    if len(classes) > MOST_CLASSES:
        raise LadleError(f"{root} has {len(classes):,} classes, and the limit is {MOST_CLASSES}.")
    found = _with_the_rest(root, images, found, are_empty=read[0].suffix.lower() == ".txt")
    order = [name for name in names if name in classes] + sorted(classes - set(names))
    numbers = {
        name: at for at, name in enumerate((name for name in order if name.lower().strip("_") != "background"), 1)
    }
    index = Index(str(root), root=root, has_outlines=True, target_images=Lazy(partial(_drawn, numbers), found))
    for one in found:
        index.add([one.image.relative_to(root).as_posix()], [one.image], None, one.split)
    index.mask_classes = [MaskClass(name, (number,)) for name, number in ({"background": 0} | numbers).items()]
    return with_splits(index), read


def _with_the_rest(root: Path, images: Sequence[Path], found: list[Outlined], are_empty: bool) -> list[Outlined]:
    """Return one entry for each image. For YOLO, one that has no file in a folder where others have shows nothing."""
    by_image: dict[Path, Outlined] = {}
    for one in sorted(found, key=lambda one: not one.split):  # Several files may speak of an image.
        if (first := by_image.setdefault(one.image, one)) is not one:
            if one.split not in ("", first.split):
                raise LadleError(f"The outlines put {one.image} into both the {first.split} and the {one.split} split.")
            by_image[one.image] = first._replace(shapes=[*first.shapes, *one.shapes])
    labelled = {image.parent for image in by_image} if are_empty else set()
    rest = [image for image in images if image not in by_image]
    empty = [image for image in rest if image.parent in labelled]
    for words, some in (
        ("Taking {} as all background, as YOLO does", empty),
        ("Skipping {}", sorted({*rest} - {*empty})),
    ):
        if some:
            names = listed((image.relative_to(root).as_posix() for image in some), 3)
            log.warning(f"{words.format(counted(len(some), 'image') + ' with no outlines')}: {names}.")
    by_image |= {image: Outlined(image, split_of(root, image), _size(image), []) for image in empty}
    return [by_image[image] for image in images if image in by_image]


@contextlib.contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, IndexError) as error:
        raise LadleError(f"Cannot read the outlines in {file}: {first_line(error)}") from error


def _size(image: Path) -> Size:
    with contextlib.suppress(BadItem):  # Decoding it will say what is wrong.
        return measure(image)[:2]
    return 1, 1


def _drawn(numbers: dict[str, int], one: Outlined) -> Item:
    mask = np.zeros(one.size, np.uint8)
    for name, marked in one.shapes:
        with _naming(one.image):
            mask[marked(one.size)] = numbers.get(name, 0)
    return Image.fromarray(mask)


def _coco(root: Path, file: Path, content: Json, by_stem: dict[str, list[Path]]) -> Iterator[Outlined]:
    names, shapes, missing = {one["id"]: one["name"] for one in content["categories"]}, defaultdict(list), []
    if not (outlined := [one for one in content["annotations"] if one.get("segmentation")]):
        return
    if boxes := len(content["annotations"]) - len(outlined):
        log.warning(f"{file.name} has {counted(boxes, 'object')} with only a box, which count as background.")
    for one in sorted(outlined, key=lambda one: -one.get("area", 0)):  # Small things lie on large ones.
        shapes[one["image_id"]].append((names[one["category_id"]], partial(_by_coco, one["segmentation"])))
    split = split_in_name(file.stem) or split_of(root, file)
    for one in content["images"]:
        named = PureWindowsPath(one["file_name"])
        near = file.parent.joinpath(*named.parts[:-1], named.name)
        images = nearest(near, by_stem.get(named.stem, []))
        if image := min(images, key=lambda image: split_of(root, image) != split, default=None):
            size = (one["height"], one["width"]) if one.get("height") else _size(image)
            yield Outlined(image, split or split_of(root, image), size, shapes[one["id"]])
        else:
            missing.append(named.name)
    if missing:
        log.warning(f"{file.name} names {counted(len(missing), 'image')} that are not there: {listed(missing, 3)}.")


def _by_coco(segmentation: Json | list[list[float]], size: Size) -> Array:
    from pycocotools import mask

    if isinstance(segmentation, list):
        polygons = [one for one in segmentation if len(one) >= 6]
        return mask.decode(mask.frPyObjects(polygons, *size)).any(axis=2) if polygons else np.zeros(size, bool)
    is_packed = isinstance(segmentation["counts"], str)
    return mask.decode(segmentation if is_packed else mask.frPyObjects(segmentation, *size)) > 0


def _yolo(root: Path, image: Path, file: Path, names: Sequence[str]) -> Outlined:
    """Each line has a class's number, and then the corners of a polygon as shares of the width and the height."""
    lines, size = [line.split() for line in file.read_text("utf-8-sig").splitlines() if line.strip()], _size(image)
    if any(len(words) == 5 for words in lines):
        raise ValueError("it has boxes, and a segmenter needs polygons.")
    shapes: list[tuple[str, Callable[[Size], Array]]] = []
    for number, *values in sorted(lines, key=lambda words: -np.ptp(_corners(words[1:]), axis=0).prod()):
        polygon = (_corners(values) * size[::-1]).ravel().tolist()
        shapes.append((names[int(number)] if names else f"class {int(number)}", partial(_by_coco, [polygon])))
    return Outlined(image, split_of(root, image), size, shapes)


def _corners(values: Sequence[str]) -> Array:
    return np.array(values, float).reshape(-1, 2)


def _labelme(root: Path, image: Path, content: Json) -> Outlined:
    size = (content["imageHeight"], content["imageWidth"]) if content.get("imageHeight") else _size(image)
    return Outlined(
        image, split_of(root, image), size, [(one["label"], partial(_by_labelme, one)) for one in content["shapes"]]
    )


def _by_labelme(shape: Json, size: Size) -> Array:
    """LabelMe's own library needs Qt. Its shapes are Pillow's, with lines 10 pixels wide."""
    pen, kind = ImageDraw.Draw(mask := Image.new("1", size[::-1])), shape.get("shape_type") or "polygon"
    points = [(x, y) for x, y in shape["points"]]
    if kind == "mask":
        patch = Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L")
        mask.paste(patch.point(lambda value: 255 * bool(value), "1"), (int(points[0][0]), int(points[0][1])))
    elif kind == "rectangle":
        pen.rectangle([*np.min(points, axis=0), *np.max(points, axis=0)], 1)
    elif kind in ("circle", "point"):
        pen.circle(points[0], math.dist(*points) if kind == "circle" else 5, 1)
    elif kind in ("line", "linestrip"):
        pen.line(points, 1, 10)
    elif len(points) > 2:
        pen.polygon(points, 1, 1)
    return np.asarray(mask)
