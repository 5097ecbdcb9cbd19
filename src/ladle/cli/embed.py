"""Turn inputs into vectors. Writes the arrays `embeddings` and `inputs`.

A recording gives a vector for each window, and the array `start` has their times in seconds.
A face model gives one for each face, and the array `box` has their left, top, width and height.
An input that cannot be read keeps its place, as a row of NaN.
"""

import argparse

from ladle.cli.common import add_devices, add_inputs, add_model, add_output, model_for, on_devices
from ladle.cli.rows import Failures
from ladle.console import log
from ladle.errors import counted
from ladle.files import writing
from ladle.outputs import claim, is_embeddings


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_inputs(parser)
    add_devices(parser)
    add_output(parser, "FILE.npz", "where to write the arrays", required=True)


@on_devices
def run(args: argparse.Namespace) -> int:
    import numpy as np

    model, failures = model_for("embed", args), Failures()
    with writing(claim(args.output, is_embeddings, args.protected)) as file:
        found = model.embed(args.inputs, details=True)
        where = {name: found[name] for name in ("start", "box") if name in (found.dtype.names or ())}
        np.savez(file, allow_pickle=False, embeddings=found["embedding"], inputs=found["input"], **where)
    log.info(f"Wrote {counted(len(found), 'vector')} to {args.output}")
    failures.note(found["input"], found["error"])
    return failures.exit_code()
