"""Group inputs, or the faces in them, by identity. Prints CSV: input, box, cluster, error.

Groups are numbered from the largest. What is in no group has an empty cluster.
"""

import argparse
import shutil
from pathlib import Path

from ladle.cli.common import add_inputs, add_model, add_table_output, model_for
from ladle.cli.rows import write_table
from ladle.console import log
from ladle.errors import counted
from ladle.files import cache_dir


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_inputs(parser)
    about_threshold = "the mean cosine that a group needs; by default the model's own"
    parser.add_argument("--threshold", type=float, metavar="COSINE", help=about_threshold)
    about_sheets = "a folder for a picture of each group; by default they go into the cache"
    parser.add_argument("--sheets", type=Path, metavar="FOLDER", help=about_sheets)
    add_table_output(parser)


def run(args: argparse.Namespace) -> int:
    import numpy as np

    model, sheets = model_for("cluster", args), args.sheets or cache_dir() / "clusters"
    if args.sheets is None:
        shutil.rmtree(sheets, ignore_errors=True)
    found = model.cluster(args.inputs, args.threshold, sheets)
    groups, alone = found["cluster"], (found["cluster"] < 0) & (found["error"] == "")
    log.info(f"Found {counted(int(groups.max()) + 1, 'group')}, and left {alone.sum():,} alone.")
    columns = {name: found[name] for name in found.dtype.names}
    return write_table([columns | {"cluster": np.where(groups < 0, "", groups.astype(str))}], args)
