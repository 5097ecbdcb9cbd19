"""Score a model on data, and print the scores as JSON.

The run's own data is scored on its recorded test split. Other data is scored on its test split, or else whole.
"""

import argparse
from dataclasses import replace

from ladle.cli.common import add_model, add_reading, model_for
from ladle.cli.rows import print_json
from ladle.errors import LadleError


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("data", metavar="DATA", help="a folder, an archive, a table, arrays, or the name of a data set")
    add_reading(parser)
    parser.add_argument("--label", metavar="NAME", help="the column, array or .npy file of the labels, if it differs")
    parser.add_argument("--group", metavar="NAME", help="likewise for the groups, or none")
    parser.add_argument("--pairs", metavar="FILE", help="for a metric model: an LFW pairs file, or a table of a,b,same")


def run(args: argparse.Namespace) -> None:
    model = model_for("eval", args)
    if args.pairs and "verify" not in model.verbs:
        raise LadleError(f"--pairs is for models that verify pairs, and this {model.task} model does not.")
    data = args.data
    if given := {key: value for key in ("label", "group") if (value := getattr(args, key))}:
        from ladle.data.sources import open_source

        group = model.reading.group if model.scores_by_group else "none"
        data = open_source(data, replace(model.reading, **{"name": None, "group": group, **given}))
    print_json(model.eval(data, *filter(None, [args.pairs])))
