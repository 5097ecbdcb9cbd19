"""The entry point. A verb's file imports what it needs only when it runs, so that help comes at once."""

import argparse
import errno
import importlib
import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from ladle.cli.agent import as_override
from ladle.console import log
from ladle.errors import LadleError, Stopped, unknown
from ladle.tracebacks import users_traceback

VERBS = (
    "train",
    "resume",
    "fork",
    "eval",
    "predict",
    "embed",
    "decode",
    "reconstruct",
    "score",
    "sample",
    "translate",
    "verify",
    "search",
    "cluster",
    "audit",
    "inspect",
    "export",
    "serve",
    "report",
    "compare",
    "recipes",
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LadleError(f"{message}. See `{self.prog} --help`.")


def verb_parser(verb: str, loaded: object = None) -> Parser:
    """Return a verb's parser. With a model that is `loaded` already, it asks for none."""
    module = importlib.import_module(f"{__package__}.{verb}")
    parser = Parser(
        f"ladle {verb}", description=module.__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.set_defaults(run=module.run, loaded=loaded)
    module.configure(parser)
    return parser


def overview() -> str:
    lines = [f"  {verb:<13}{str(verb_parser(verb).description).splitlines()[0]}" for verb in VERBS]
    example = "Start with: ladle train recipe=classifier data.path=FOLDER\nMore on a verb: ladle VERB --help"
    return "\n".join(["usage: ladle VERB ...", "", *lines, "", example])


def dispatch(words: Sequence[str]) -> int:
    if not words or words[0] in ("-h", "--help"):
        print(overview())
        return 0
    if words[0] == "--version":
        from importlib.metadata import version

        print(f"ladle {version('ladle')}")
        return 0
    if words[0] in ("-sc", "--shell-completion"):  # Hydra's scripts for the shells ask with no verb.
        words = ["train", *words]
    if words[0] not in VERBS:
        raise unknown("verb", words[0], VERBS)
    args = verb_parser(words[0]).parse_intermixed_args(
        [*map(as_override, words[1:])] if words[0] == "train" else words[1:]
    )
    return args.run(args) or 0


def main(words: Sequence[str] | None = None) -> int:
    return exit_code_of(lambda: dispatch(sys.argv[1:] if words is None else words))


def exit_code_of(command: Callable[[], int]) -> int:
    """Run a command, and turn its errors into messages."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        code = command()
        sys.stdout.flush()
        return code
    except (LadleError, Stopped) as error:
        if error.__cause__ and (own := users_traceback(error.__cause__)):
            log.error(own)
        log.error(f"Error: {error}" if isinstance(error, LadleError) else str(error))
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As under `| head`.
        _drop_output()
        return 141
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            log.error(f"Error: Cannot write {error.filename or 'the output'}: {error.strerror}.")
            _drop_output()
        elif own := users_traceback(error):
            log.error(own)
        else:
            raise
        return 1


def _drop_output() -> None:
    """Python would complain again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
