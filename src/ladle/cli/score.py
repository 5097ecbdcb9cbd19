"""Say how unusual inputs are. Prints CSV: input, score, error. Higher is more unusual.

An autoencoder adds the column `unusual`: whether the score is past the threshold from its validation data.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ladle.cli.common import add_inputs, add_model, add_table_output, model_for, write_table
from ladle.cli.outputs import ItemFolder
from ladle.errors import LadleError


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_inputs(parser)
    about_maps = "write each image's error map into this new folder: black is no error, and white the full range"
    parser.add_argument("--maps", metavar="FOLDER", type=Path, help=about_maps)
    add_table_output(parser)


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from ladle.data.codecs.image import ImageCodec

    model = model_for("score", args)
    if args.maps and model.codec.layout != "planes":
        raise LadleError("--maps is for images and sounds.")
    folder = ItemFolder(args.maps, ImageCodec(shape=model.spec.shape)) if args.maps else None

    def table() -> Iterator[dict[str, Any]]:
        for columns in model.scored(args.inputs, maps=folder is not None):
            if folder is not None:
                maps = (np.sqrt(np.nan_to_num(columns["map"])).clip(0, 1) * 255).round().astype(np.uint8)[..., None]
                each = zip(columns["input"], maps, columns["error"], strict=True)
                columns["map"] = np.array(["" if error else str(folder.add(name, map_)) for name, map_, error in each])
            yield columns

    return write_table(table(), args)
