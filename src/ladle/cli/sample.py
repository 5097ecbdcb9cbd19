"""Generate new items with a GAN or a variational autoencoder."""

import argparse

from ladle.cli.common import add_model, model_for
from ladle.cli.outputs import add_items_output, write_items


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("-n", type=int, default=64, help="how many (default: %(default)s)")
    add_items_output(parser)
    parser.add_argument("--label", help="the class to generate; by default the classes take turns")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same items (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    model = model_for("sample", args)
    write_items(args, model.spec.output, args.n, model.samples(args.n, args.label, args.seed))
