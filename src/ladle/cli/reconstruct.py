"""Encode and decode inputs with an autoencoder.

An input that cannot be read keeps its place, as a black image or a row of NaN.
"""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ladle.cli.common import add_inputs, add_model, model_for
from ladle.cli.outputs import add_items_output, write_items
from ladle.cli.rows import Failures

if TYPE_CHECKING:
    from ladle.data import Array


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_inputs(parser)
    add_items_output(parser)


def run(args: argparse.Namespace) -> int:
    model, failures = model_for("reconstruct", args), Failures()
    index = model.collect(args.inputs)

    def chunks() -> Iterator["Array"]:
        for names, items, errors in model.reconstructions(index):
            failures.note(names, errors)
            yield items

    write_items(args, model.spec.output, len(index), chunks(), index.names)
    return failures.exit_code()
