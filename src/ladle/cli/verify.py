"""Say whether two inputs show the same identity. Prints JSON: same, similarity, threshold.

A face model compares the most prominent face of each, and adds box_a and box_b: left, top, width and height.
"""

import argparse

from ladle.cli.common import add_model, model_for
from ladle.cli.rows import print_json


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("a", metavar="A")
    parser.add_argument("b", metavar="B")
    parser.add_argument("--far", type=float, metavar="RATE", help="use the threshold for this false accept rate")


def run(args: argparse.Namespace) -> None:
    print_json(model_for("verify", args).verify(args.a, args.b, args.far))
