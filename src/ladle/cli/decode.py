"""Turn codes into items, with an autoencoder's decoder or a GAN's generator.

An autoencoder's codes come from `ladle embed`. A GAN's are rows of standard normal noise.
"""

import argparse

from ladle.cli.common import add_model, model_for
from ladle.cli.outputs import add_items_output, write_items


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "inputs", metavar="CODES", nargs=1, help="an .npz file as `ladle embed` writes, or an .npy file"
    )
    add_items_output(parser)
    parser.add_argument("--label", help="for a conditional GAN, the class; by default the classes take turns")


def run(args: argparse.Namespace) -> None:
    model = model_for("decode", args)
    codes = model.read_codes(*args.inputs)
    write_items(args, model.spec.output, len(codes), model.decoded(codes, args.label))
