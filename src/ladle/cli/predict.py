"""Predict a class, tags or numbers for each input. Prints CSV.

A classifier gives: input, label, confidence, error. Tags are joined by commas.
A regressor gives: input, prediction, low, high, error. Nine in ten true values lie from low to high.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ladle.cli.common import add_inputs, add_model, add_table_output, model_for
from ladle.cli.outputs import ItemFolder
from ladle.cli.rows import write_table
from ladle.errors import LadleError

if TYPE_CHECKING:
    from ladle.inference import Columns


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_inputs(parser)
    parser.add_argument("--probs", action="store_true", help="add a column of probabilities for each class or tag")
    parser.add_argument("--unfamiliar", action="store_true", help="add a column: is it far from all the training data?")
    about_maps = "write a heat map of the evidence in each image or sound into this folder"
    parser.add_argument("--maps", metavar="FOLDER", type=Path, help=about_maps)
    add_table_output(parser)


def run(args: argparse.Namespace) -> int:
    model = model_for("predict", args)
    if args.maps and not hasattr(model, "mapped"):
        raise LadleError("--maps is for classifiers.")

    def table() -> Iterator["Columns"]:
        for columns in (model.mapped if folder else model.predictions)(args.inputs, args.probs, args.unfamiliar):
            if folder:
                columns["map"] = folder.add_all(columns["input"], columns["map"], columns["error"])
            if args.probs:
                probs = columns.pop("probs")
                last = {name: columns.pop(name) for name in ("unfamiliar", "map", "error") if name in columns}
                for name, column in zip(model.classes, probs.T, strict=True):
                    while name in columns or name in last:  # A class may be called `label`.
                        name += "_"
                    columns[name] = column
                columns |= last
            yield columns

    with ItemFolder.of_maps(args) as folder:
        return write_table(table(), args)
