"""Find each query's nearest identities in a gallery. Prints CSV: input, rank, match, label, similarity, same, error.

Where `same` is false at rank 1, the query is nobody that the gallery knows.
A face model answers for each face in a query, and has its box (left, top, width and height) before error.
"""

import argparse

from ladle.cli.common import add_inputs, add_model, add_table_output, model_for
from ladle.cli.rows import write_table


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("gallery", metavar="GALLERY", help="a folder for each identity, or a file for each")
    add_inputs(parser, "QUERY")
    parser.add_argument("-k", type=int, default=5, help="identities for each query (default: %(default)s)")
    about_far = "the chance that a stranger is the same as anyone in the gallery (default: %(default)s)"
    parser.add_argument("--far", type=float, default=0.01, metavar="RATE", help=about_far)
    add_table_output(parser)


def run(args: argparse.Namespace) -> int:
    return write_table(model_for("search", args).matches(args.gallery, args.inputs, args.k, args.far), args)
