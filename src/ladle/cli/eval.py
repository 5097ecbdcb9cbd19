"""Score a model on data, and print the scores as JSON.

The run's own data is scored on its recorded test split. Other data is scored on its test split, or else whole.
"""

import argparse

from ladle.cli.common import add_model, add_root, model_for, print_json
from ladle.errors import LadleError


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("data", metavar="DATA", help="a folder, an archive, a table, arrays, or the name of a data set")
    add_root(parser)
    parser.add_argument("--pairs", metavar="FILE", help="for a metric model: an LFW pairs file, or a table of a,b,same")


def run(args: argparse.Namespace) -> None:
    model = model_for("eval", args)
    if args.pairs and "verify" not in model.verbs:
        raise LadleError(f"--pairs is for models that verify pairs, and this {model.task} model does not.")
    print_json(model.eval(args.data, args.pairs) if args.pairs else model.eval(args.data))
