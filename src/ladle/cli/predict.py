"""Predict a class, tags, numbers or a mask for each input. Prints CSV.

A classifier gives: input, label, confidence, error. Tags are joined by commas.
A regressor gives: input, prediction, low, high, error. Nine in ten true values lie from low to high.
A segmenter gives: input, with --masks the mask's file, each class's share of the area, error.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ladle.cli.common import add_devices, add_inputs, add_model, add_table_output, model_for, on_devices
from ladle.cli.outputs import ItemFolder
from ladle.cli.rows import write_table
from ladle.errors import LadleError

if TYPE_CHECKING:
    from ladle.inference import Columns
    from ladle.runtime.predictor import Predictor


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_inputs(parser)
    add_devices(parser)
    parser.add_argument("--probs", action="store_true", help="add a column of probabilities for each class or tag")
    parser.add_argument("--unfamiliar", action="store_true", help="add a column: is it far from all the training data?")
    about_maps = "write a heat map of the evidence in each input, or a segmenter's overlay, into this folder"
    parser.add_argument("--maps", metavar="FOLDER", type=Path, help=about_maps)
    parser.add_argument("--masks", metavar="FOLDER", type=Path, help="write a segmenter's masks into this folder")
    add_table_output(parser)


def _quick_model(args: argparse.Namespace) -> "Predictor | None":
    """Return a model that needs no torch, unless torch is there already or the command asks for more."""
    if "torch" in sys.modules or args.maps or args.masks or args.unfamiliar or args.output:
        return None
    from ladle.runtime.quick import open_quick

    return open_quick(Path(args.model).expanduser(), args.inputs)


@on_devices
def run(args: argparse.Namespace) -> int:
    args.loaded = args.loaded or _quick_model(args)
    model = model_for("predict", args)
    if not (predictions := getattr(model, "mapped" if args.maps else "predictions", None)):
        raise LadleError("Heat maps need torch: use Ladle." if model.classes else "A regressor has no --maps.")
    if args.masks and not hasattr(model, "masks"):
        raise LadleError("--masks is for segmenters.")
    if args.masks and args.maps and args.masks.absolute() == args.maps.absolute():
        raise LadleError("--masks and --maps need a folder each, since their files have the same names.")

    def table() -> Iterator["Columns"]:
        for columns in predictions(args.inputs, args.probs, args.unfamiliar, **({"masks": True} if masks else {})):
            for name, folder in (("map", maps), ("mask", masks)):
                if folder:
                    columns[name] = folder.add_all(columns["input"], columns[name], columns["error"])
            yield _by_class(columns, model.classes)

    with ItemFolder.at(args.maps, args) as maps, ItemFolder.at(args.masks, args, model.spec.output) as masks:
        return write_table(table(), args)


def _by_class(columns: "Columns", classes: Sequence[str]) -> "Columns":
    """Spread any probabilities or shares over a column for each class."""
    if (values := columns.pop("probs", columns.pop("shares", None))) is None:
        return columns
    last = {name: columns.pop(name) for name in ("unfamiliar", "map", "error") if name in columns}
    for name, column in zip(classes, values.T, strict=True):
        while name in columns or name in last:  # A class may be called `label`.
            name += "_"
        columns[name] = column
    return columns | last
