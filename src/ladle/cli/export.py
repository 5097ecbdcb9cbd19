"""Write a model as ONNX, checked against onnxruntime.

The batch axis is free, normalisation is inside the graph, and the metadata `ladle` says how to prepare an input.
"""

import argparse

from ladle.cli.common import add_model, add_output, model_for


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_output(parser, "FILE.onnx", "where to write it", required=True)
    about_half = (
        "an autoencoder's encoder or decoder, a GAN's generator (its default) or discriminator,\n"
        "or the set to translate to (by default the first)"
    )
    parser.add_argument("--half", metavar="NAME", help=about_half)


def run(args: argparse.Namespace) -> None:
    model_for("export", args, device="cpu").export(args.output, args.half)
