"""Write a model as a bundle that needs no torch, or as one ONNX file. Either is checked against the model.

A bundle is a folder whose predict.py takes raw files, texts or tables, and prints what Ladle would.
An .onnx file takes decoded items, and its metadata `ladle` says how to decode them.
"""

import argparse

from ladle.cli.common import add_model, add_output, model_for


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_output(parser, "OUT", "a folder for the bundle, or FILE.onnx", required=True)
    parser.add_argument("--int8", action="store_true", help="give a bundle 8-bit weights, and say what that costs")
    about_half = (
        "for an .onnx file: an autoencoder's encoder or decoder, a GAN's generator (its default) or discriminator,\n"
        "or the set to translate to (by default the first)"
    )
    parser.add_argument("--half", metavar="NAME", help=about_half)


def run(args: argparse.Namespace) -> None:
    model_for("export", args, device="cpu").export(args.output, args.half, args.int8)
