"""The command line of a bundle's `predict.py`, which runs Ladle's own verbs on the bundle's model."""

import argparse
import sys
from functools import partial
from pathlib import Path

from ladle.cli.main import exit_code_of, verb_parser
from ladle.errors import LadleError, listed, unknown
from ladle.runtime.bundle import open_bundle


def main(folder: Path) -> int:
    return exit_code_of(partial(_run, folder, sys.argv[1:]))


def _run(folder: Path, words: list[str]) -> int:
    model, first = open_bundle(folder), argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    first.add_argument("--verb", default=model.verbs[0])
    chosen, words = first.parse_known_args(words)
    if chosen.verb not in model.verbs:
        raise unknown("verb of this bundle", chosen.verb, model.verbs)
    parser = verb_parser(chosen.verb, model)
    parser.prog, parser.epilog = "python predict.py", f"--verb NAME picks one of: {listed(model.verbs)}."
    args = parser.parse_intermixed_args(words)
    try:
        return args.run(args) or 0
    except ModuleNotFoundError as error:
        raise LadleError(f"This input needs the module {error.name}. requirements.txt says what to add.") from None
