"""The arguments that several verbs share, and the model that they name."""

import argparse
import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ladle.errors import LadleError
from ladle.process import starting_up, yielding_threads
from ladle.tasks import load

if TYPE_CHECKING:
    from ladle.inference import Model


def add_model(parser: argparse.ArgumentParser) -> None:
    if not parser.get_default("loaded"):
        parser.add_argument("model", metavar="MODEL", help="a run folder or a model folder")
        add_trust(parser)


def add_trust(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trust-code", action="store_true", help="run the code that saved files name with _target_")


def add_devices(parser: argparse.ArgumentParser) -> None:
    if not parser.get_default("loaded"):
        about = "share the work over N GPUs, or N processes on a CPU"
        parser.add_argument("--devices", metavar="N", type=int, help=about)


def on_devices(verb: Callable[[argparse.Namespace], int]) -> Callable[[argparse.Namespace], int]:
    """Have a verb run on rank 0, with the ranks of `--devices`, of torchrun or of srun at hand."""

    def run(args: argparse.Namespace) -> int:
        if args.loaded or (args.devices is None and "TORCHELASTIC_RUN_ID" not in os.environ):
            return verb(args)
        if args.devices is not None and args.devices < 1:
            raise LadleError(f"--devices should be 1 or more, not {args.devices}.")
        with starting_up():
            from ladle.runs.ranks import on_rank_zero, ranks_for

        config = {"trainer": {"accelerator": "auto", "devices": args.devices or 1, "precision": "auto"}}

        def command() -> int:
            with ranks_for(config):
                return verb(args)

        return on_rank_zero(config, command)

    return run


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--root", metavar="FOLDER", help="where a table's files are, if not beside it")
    add_encoding(parser)


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", metavar="NAME", help="of tables and text files, such as cp1252 or gbk")
    parser.add_argument("--sheet", metavar="NAME", help="the one sheet of a workbook to read")
    parser.add_argument("--decimal", choices=("point", "comma"), help="the mark, if a table does not show it")
    parser.add_argument("--dates", choices=("dmy", "mdy", "ymd"), help="their order, if a table does not show it")


def add_inputs(parser: argparse.ArgumentParser, metavar: str = "INPUT") -> None:
    parser.add_argument("inputs", metavar=metavar, nargs="+", help="files, folders, archives, tables, arrays, or texts")
    add_reading(parser)


def add_output(
    parser: argparse.ArgumentParser, metavar: str, text: str, default: str | None = None, required: bool = False
) -> None:
    parser.add_argument("-o", "--output", metavar=metavar, type=Path, help=text, default=default, required=required)


def add_spreadsheet(parser: argparse.ArgumentParser) -> None:
    about = "put an apostrophe before cells such as =x, so that they do not run as formulas (default: in a file)"
    parser.add_argument("--spreadsheet", action=argparse.BooleanOptionalAction, help=about)


def add_table_output(parser: argparse.ArgumentParser) -> None:
    add_output(parser, "FILE", "write the CSV here, and not to stdout")
    add_spreadsheet(parser)


def model_for(verb: str, args: argparse.Namespace, device: str | None = None) -> "Model":
    """Load the model that the command names, and set `args.protected` to what no output may replace."""
    args.protected = [*getattr(args, "inputs", []), getattr(args, "gallery", "")]
    if not (model := args.loaded):
        with starting_up(), yielding_threads(Path(args.model).expanduser()):
            model = load(args.model, device, args.trust_code).require_verb(verb)
        with contextlib.suppress(LadleError):
            args.protected.append(model.own_data())
    return model.reading_with(
        **{
            key: value
            for key in ("root", "encoding", "sheet", "decimal", "dates")
            if (value := getattr(args, key, None))
        }
    )
