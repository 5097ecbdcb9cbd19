"""A verb's answers as CSV or JSON, and its exit code."""

import argparse
import contextlib
import csv
import io
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ladle.console import log
from ladle.errors import counted, listed
from ladle.files import writing

if TYPE_CHECKING:
    from ladle.inference import Columns


def print_json(content: Mapping[str, object]) -> None:
    print(json.dumps(content, indent=2, ensure_ascii=False))


def write_table(parts: Iterable["Columns"], args: argparse.Namespace) -> int:
    """Write columns as they come. Returns the exit code."""
    failures = Failures()
    with _text_output(args.output) as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, columns in enumerate(parts):
            if number == 0:
                writer.writerow(_cell(name, args.spreadsheet) for name in columns)
            errors = columns["error"] if "error" in columns else [""] * len(columns["input"])
            for error, *row in zip(errors, *(column.tolist() for column in columns.values()), strict=True):
                values = (row[0], *[""] * (len(row) - 2), error) if error else row
                writer.writerow(_cell(value, args.spreadsheet) for value in values)
            failures.note(columns["input"], errors)
    return failures.exit_code()


def _cell(value: object, spreadsheet: bool) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if spreadsheet and is_formula else value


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
