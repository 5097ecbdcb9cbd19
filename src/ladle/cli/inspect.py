"""Show what Ladle sees in some data, and what is wrong with it.

The flags mean what the keys of `data` with the same names mean to `ladle train`.
"""

import argparse
import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ladle.cli.common import add_encoding, add_output
from ladle.cli.rows import print_json
from ladle.console import log, muted, printable, table
from ladle.errors import LadleError, counted, listed
from ladle.files import Json, cache_dir
from ladle.outputs import items_output

if TYPE_CHECKING:
    from ladle.data import Index, Reading, Target
    from ladle.tensors import Dataset

MOST_CLASSES = 30
MOST_COLUMNS = 60
MOST_NAMED = 5
TILES = 12
PROBLEMS = {
    "exact_duplicates": "Exact duplicates",
    "near_duplicates": "Near duplicates",
    "duplicates_across_splits": "Duplicates across splits",
    "duplicates_across_classes": "Duplicates across classes",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a folder, an archive, a table, arrays, or the name of a data set")
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")
    add_output(parser, "FILE.png", "the contact sheet; by default it goes into the cache")
    parser.add_argument("--input", metavar="NAME", help="the column or array of the inputs")
    parser.add_argument("--label", metavar="NAME", help="the columns or the array of the labels, a pattern, or none")
    parser.add_argument("--target", metavar="NAME", help="the folder or the column of the masks, or auto")
    parser.add_argument("--group", metavar="NAME", help="the column of the groups, subfolder, or a pattern")
    parser.add_argument("--root", metavar="FOLDER", help="where the files of a table are")
    parser.add_argument("--column", metavar="NAME=TYPE", action="append", default=[], help="a column's type")
    add_encoding(parser)
    parser.add_argument("--force-labels", action="store_true", help="take each value as a class, whatever it is")


def run(args: argparse.Namespace) -> None:
    try:
        _inspect(args)
    except LadleError as error:  # The readers name the keys of a training, which are flags here.
        raise type(error)(re.sub(r"\bdata\.(input|label|target|group|root)\b", r"--\1", str(error))) from error


def _inspect(args: argparse.Namespace) -> None:
    from ladle.data import Reading, Spec
    from ladle.data.codecs import Framing
    from ladle.data.codecs.registry import infer_codec
    from ladle.data.inspection import findings
    from ladle.data.reading import SourceKeys
    from ladle.data.sources import open_source
    from ladle.settings import build
    from ladle.tensors import Dataset

    keys = ("input", "label", "group", "root", "encoding", "sheet", "decimal", "dates", "force_labels")
    given = {key: getattr(args, key) for key in keys} | {
        "columns": dict(one.rpartition("=")[::2] for one in args.column)
    }
    reading = Reading(**vars(build(SourceKeys, "data", given)), takes_several=True)
    index = open_source(args.data, replace(reading, target=args.target or _usual_target(args.data, reading)))
    with muted():  # What a net would see is for the recipe to say.
        codec = infer_codec(index, Framing())
    spec = Spec(codec, _target(index, args.force_labels))
    data = Dataset.unchecked(index, spec)
    with items_output(args.output, [args.data]) if args.output else nullcontext() as output:
        found = findings(data) | (
            _of_masks(data, output) if index.target_images else {"sheet": _contact_sheet(data, output)}
        )
    if args.json:
        print_json(found)
    else:
        print("\n".join(map(printable, _lines(found))))


def _usual_target(source: str, reading: "Reading") -> str | None:
    """Return `auto` if most images of a folder have a mask or outlines."""
    from ladle.data.sources import open_source
    from ladle.data.sources.listing import Listing
    from ladle.tasks.segmenter.classes import class_map_codec

    if reading.label or not (folder := Path(source).expanduser()).is_dir():
        return None
    with suppress(LadleError), muted():
        index = open_source(source, replace(reading, target="auto"))
        class_map_codec(index.only([row % (len(index) // 20 + 1) == 0 for row in range(len(index))]), (1, 1, 1), None)
        images = sum(Listing.of(folder).are_media("image")) - (
            len(index) if isinstance(index.target_images[0], Path) else 0
        )
        return "auto" if 2 * len(index) > images else None
    return None


def _of_masks(data: "Dataset", path: Path | None) -> Json:
    from ladle.runtime.sheets import save_png, sheet
    from ladle.tasks.segmenter.inspection import of_masks

    shares, overlays = of_masks(data)
    save_png(path := path or cache_dir() / "inspect.png", sheet(overlays, 6))
    return {"masks": shares, "sheet": str(path)}


def _target(index: "Index", force_labels: bool) -> "Target":
    from ladle.data import Classes, Tags, Values
    from ladle.data.targets.guessing import tag_separator, why_regression

    if not force_labels and (reason := why_regression(index, whole_numbers=True)):
        log.info(f"The labels are amounts, for recipe=regressor: {reason}.")
        return Values.infer(index)
    separator = None if force_labels else tag_separator(index)
    return Classes.infer(index) if separator is None else Tags.infer(index, separator)


def _contact_sheet(data: "Dataset", path: Path | None) -> str | None:
    """A row for each class."""
    import numpy as np

    from ladle.data import SKIPPED, by_class
    from ladle.report.sheet import draw
    from ladle.runtime.sheets import save_png, sheet

    readable = np.random.default_rng(0).permutation(np.flatnonzero(data.splits != SKIPPED))
    classes = by_class(readable, data.spec.target.strata(data.index))[:MOST_CLASSES]
    each = TILES * (1 if len(classes) > 1 else 6)
    rows = [row for own in classes if len(own) and (row := draw(data.codec, data.inputs(own[:each]))) is not None]
    if not rows:
        return None
    filled = [np.pad(row, [(0, -len(row) % TILES), *[(0, 0)] * 3], constant_values=255) for row in rows]
    path = path or cache_dir() / "inspect.png"
    save_png(path, sheet(np.concatenate(filled), TILES))
    return str(path)


def _lines(found: Json) -> Iterator[str]:
    classes, splits = found["classes"], found["splits"]
    groups = f", in {counted(found['groups'], 'group')}" if found["groups"] else ""
    kind = "row" if found["columns"] and found["modality"] == "vector" else found["modality"]
    masks = found.get("masks", {})
    count = counted(len(masks.keys() - {"(void)"} or classes), "class", "classes")
    yield f"{counted(found['items'], kind)} {'with masks ' * bool(masks)}of {count}{groups}."
    for name, size in found["sizes"].items():
        least, usual, most = (f"{round(size[key], 2):g}" for key in ("min", "median", "max"))
        yield f"{name.capitalize()}: " + (f"{least}." if least == most else f"{least} to {most}, typically {usual}.")
    if columns := found["columns"]:
        cells = ([str(cell).replace("\n", " ")[:40] for cell in one.values()] for one in columns[:MOST_COLUMNS])
        yield "\n" + table([["column", "type", "example", "read as"], *cells])
        yield from [f"and {len(columns) - MOST_COLUMNS:,} more columns"] * (len(columns) > MOST_COLUMNS)
    rows = {"all": splits} | dict(list(classes.items())[:MOST_CLASSES])
    yield ""
    yield table([["", *splits], *([name, *(f"{count:,}" for count in own.values())] for name, own in rows.items())])
    yield f"and {len(classes) - MOST_CLASSES:,} more classes\n" if len(classes) > MOST_CLASSES else ""
    if masks:
        shares = ([name, f"{own['area']:.2%}", f"{own['images']:.0%}"] for name, own in masks.items())
        yield table([["class", "of the area", "of the images"], *shares]) + "\n"
    if "unassigned" in splits:
        yield "Unassigned items have no split of their own. Training draws one for them."
    if classes and found["unlabelled"]:
        yield f"Without a label: {counted(found['unlabelled'], 'item')}."
    if found["cut"]:
        yield f"Longer than the net would take: {counted(found['cut'], 'item')}."
    yield f"Unreadable: {len(found['unreadable']):,}"
    yield from (f"  {name}: {why}" for name, why in list(found["unreadable"].items())[:MOST_NAMED])
    for key, title in PROBLEMS.items():
        yield f"{title}: {counted(len(found[key]), 'set')}"
        yield from (f"  {listed((name[:60] for name in names), 3)}" for names in found[key][:MOST_NAMED])
    if any(len(found[key]) > MOST_NAMED for key in ("unreadable", *PROBLEMS)):
        yield "--json lists them all."
    if found["sheet"]:
        how = "the masks drawn over it" if masks else "a row for each class"
        yield f"A contact sheet, with {how}: {found['sheet']}"
