"""A verb's answers as CSV or JSON, and its exit code."""

import argparse
import contextlib
import csv
import io
import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ladle.console import log
from ladle.errors import counted, listed
from ladle.files import for_spreadsheet, writing
from ladle.outputs import answers, claim

if TYPE_CHECKING:
    from ladle.inference import Columns


def print_json(content: Mapping[str, object]) -> None:
    print(json.dumps(content, indent=2, ensure_ascii=False))


def write_table(parts: Iterable["Columns"], args: argparse.Namespace) -> int:
    """Write columns as they come. Returns the exit code."""
    failures, parts = Failures(), iter(parts)
    first = next(parts)
    escapes = args.spreadsheet if args.spreadsheet is not None else args.output is not None or _is_redirected()
    text = for_spreadsheet if escapes else lambda cell: cell
    header = [str(text(name)) for name in first]
    with _text_output(args.output and claim(args.output, answers(header), args.protected)) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        for columns in chain([first], parts):
            errors = columns["error"] if "error" in columns else [""] * len(columns["input"])
            for error, *row in zip(errors, *(column.tolist() for column in columns.values()), strict=True):
                values = (row[0], *[""] * (len(row) - 2), error) if error else row
                writer.writerow(text(_cell(value)) for value in values)
            failures.note(columns["input"], errors)
    return failures.exit_code()


def _is_redirected() -> bool:
    """Say whether stdout is a file. A program at the end of a pipe gets the cells exactly."""
    try:
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:
        return False


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    return value


@contextlib.contextmanager
def _text_output(path: Path | None) -> Iterator[IO[str]]:
    if path is None:
        yield sys.stdout
        return
    with writing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="", write_through=True)
        try:
            yield text
        finally:
            text.detach()
    log.info(f"Wrote {path}")


class Failures:
    """The inputs that could not be read."""

    def __init__(self) -> None:
        self._found: list[str] = []

    def note(self, names: Iterable[str], errors: Iterable[str]) -> None:
        self._found += [f"{name} ({error})" for name, error in zip(names, errors, strict=True) if error]

    def exit_code(self) -> int:
        if self._found:
            log.warning(f"{counted(len(self._found), 'input')} could not be read: {listed(self._found, 3)}.")
        return int(bool(self._found))
