"""The arguments that several verbs share, and the model that they name."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ladle.errors import LadleError
from ladle.media import modality_of
from ladle.process import starting_up, yielding_threads
from ladle.tasks import load

if TYPE_CHECKING:
    from ladle.inference import Model


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder or a model folder")
    add_trust(parser)


def add_trust(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trust-code", action="store_true", help="run the code that saved files name with _target_")


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--root", metavar="FOLDER", help="where a table's files are, if not beside it")
    add_encoding(parser)


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", metavar="NAME", help="of tables and text files, such as cp1252 or gbk")


def add_inputs(parser: argparse.ArgumentParser, metavar: str = "INPUT") -> None:
    parser.add_argument("inputs", metavar=metavar, nargs="+", help="files, folders, archives, tables, arrays, or texts")
    add_reading(parser)


def add_output(
    parser: argparse.ArgumentParser,
    metavar: str,
    text: str,
    media: bool = False,
    default: str | None = None,
    required: bool = False,
) -> None:
    """`media` says that the output may be an image or a sound."""
    kind = _output_path if media else _not_media
    parser.add_argument("-o", "--output", metavar=metavar, type=kind, help=text, default=default, required=required)


def _output_path(word: str) -> Path:
    """An atomic write would replace a link, such as `/dev/stdout`, and not the file behind it."""
    path = Path(word)
    return path.resolve() if path.is_symlink() and path.is_file() else path


def _not_media(word: str) -> Path:
    """After `-o photos/*`, the first photo would be lost."""
    if (modality := modality_of(_output_path(word))) in ("image", "sound"):
        raise LadleError(f"This command writes no {modality}s, so its output cannot be {word}.")
    return _output_path(word)


def protect_inputs(output: Path | None, inputs: Iterable[str]) -> None:
    if output is None:
        return
    real = Path(os.path.realpath(output))
    holders = {real, *(real.parents if real.is_file() and modality_of(real) in ("image", "sound") else ())}
    if not holders.isdisjoint(Path(os.path.realpath(word)) for word in inputs if word):
        raise LadleError(f"{output} is also an input, and would be overwritten. Choose another output.")


def add_table_output(parser: argparse.ArgumentParser) -> None:
    add_output(parser, "FILE", "write the CSV here, and not to stdout")
    parser.add_argument("--spreadsheet", action="store_true", help="keep names such as =x from running as formulas")


def model_for(verb: str, args: argparse.Namespace, device: str | None = None) -> "Model":
    output = getattr(args, "output", None)
    protect_inputs(output, [*getattr(args, "inputs", []), getattr(args, "gallery", "")])
    if output is not None and output.is_dir() and verb not in ("sample", "decode", "reconstruct", "translate"):
        raise LadleError(f"{output} is a folder. Name a file to write.")
    with starting_up(), yielding_threads(Path(args.model).expanduser()):
        model = load(args.model, device, args.trust_code).require_verb(verb)
    return model.reading_with(**{key: value for key in ("root", "encoding") if (value := getattr(args, key, None))})
