"""Say how unusual inputs are. Prints CSV: input, score, error. Higher is more unusual.

An anomaly model or an autoencoder adds `unusual`: whether the score is past the threshold from its validation data.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ladle.cli.common import add_devices, add_inputs, add_model, add_table_output, model_for, on_devices
from ladle.cli.outputs import ItemFolder
from ladle.cli.rows import write_table
from ladle.errors import LadleError

if TYPE_CHECKING:
    from ladle.data import Array
    from ladle.inference import Columns


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_inputs(parser)
    add_devices(parser)
    about_maps = "write a picture of where each image or sound is unusual into this folder"
    parser.add_argument("--maps", metavar="FOLDER", type=Path, help=about_maps)
    add_table_output(parser)


@on_devices
def run(args: argparse.Namespace) -> int:
    import numpy as np

    model = model_for("score", args)
    if args.maps and model.codec.layout != "planes":
        raise LadleError("--maps is for images and sounds.")

    index = model.collect(args.inputs)
    items = iter(index.items)

    def written(name: str, found: "Array", error: str) -> str:
        item = next(items)
        return "" if error or folder is None else str(folder.add(name, model.draw_map(item, found)))

    def table() -> Iterator["Columns"]:
        for columns in model.scored(index, maps=folder is not None):
            if folder is not None:
                columns["map"] = np.array([*map(written, columns["input"], columns["map"], columns["error"])])
            yield columns

    with ItemFolder.at(args.maps, args) as folder:
        return write_table(table(), args)
