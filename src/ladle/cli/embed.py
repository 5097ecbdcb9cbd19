"""Turn inputs into vectors. Writes the arrays `embeddings` and `inputs`.

An input that cannot be read keeps its place, as a row of NaN.
"""

import argparse

from ladle.cli.common import Failures, add_inputs, add_model, add_output, model_for
from ladle.files import writing


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_inputs(parser)
    add_output(parser, "FILE.npz", "where to write the arrays")


def run(args: argparse.Namespace) -> int:
    import numpy as np

    model, failures = model_for("embed", args), Failures()
    with writing(args.output) as file:
        names, vectors, errors = map(np.concatenate, zip(*model.stream(model.net.embed, args.inputs), strict=True))
        np.savez(file, embeddings=vectors, inputs=names)
    failures.note(names, errors)
    return failures.exit_code()
