"""Score a model on data, and print the scores as JSON.

The run's own data is scored on its recorded test split. Other data is scored on its test split, or else whole.
"""

import argparse

from ladle.cli.common import add_model, model_for, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("data", metavar="DATA", help="a folder, an .npz file, or the name of a data set")


def run(args: argparse.Namespace) -> None:
    print_json(model_for("eval", args).eval(args.data))
