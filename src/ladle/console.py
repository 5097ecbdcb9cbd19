"""Notes, warnings and progress. They go to stderr, through the logger `ladle`, and leave stdout to results."""

import contextlib
import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger(__package__)
aliases: dict[str, str] = {}  # Messages name the local copy of a folder by its URL.
_captured = ContextVar[list[logging.LogRecord] | None]("captured", default=None)


def printable(text: str) -> str:
    """Escape the control characters that a file's name could use to drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def _aliased(text: str) -> str:
    for folder, url in aliases.items():
        text = text.replace(folder, url)
    return text


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (records := _captured.get()) is not None:
            records.append(record)
            return
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        with contextlib.suppress(OSError):  # A closed terminal must not end a training.
            print(prefix + printable(_aliased(record.getMessage())), file=sys.stderr, flush=True)


log.addHandler(_Handler())
log.setLevel(log.level or logging.INFO)
log.propagate = False


def command(*words: object) -> str:
    """A Ladle command that works when pasted into this system's shell, also outside Ladle's environment."""
    script = shutil.which("ladle", path=Path(sys.executable).parent)
    if script is None:
        program = [sys.executable, "-m", "ladle"]
    else:
        program = ["ladle" if shutil.which("ladle") == script else nearby(Path(script))]
    return shell(*program, *words)


def shell(*words: object) -> str:
    texts = [str(word) for word in words]
    return subprocess.list2cmdline(texts) if os.name == "nt" else shlex.join(texts)


def nearby(path: Path) -> str:
    """A path as short as it can be written without leaving the working directory."""
    if (url := _aliased(str(path))) != str(path):
        return url
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


class Meter:
    """Progress with a rate and the time left: a bar on a terminal, and a plain line now and then elsewhere."""

    LINE_SECONDS = 15.0
    BAR_SECONDS = 0.2

    def __init__(self, title: str, total: int | None, unit: str = "items", done: int = 0) -> None:
        self.title, self.total, self.unit, self.done = title, total, unit, done
        self._done_before = done
        self._start = self._shown = time.monotonic()
        self._on_terminal = sys.stderr.isatty() and log.isEnabledFor(logging.INFO) and _captured.get() is None
        self._bar: Progress | None = None

    @property
    def count(self) -> str:
        return f"{self.done:,}" if self.total is None else f"{self.done:,}/{self.total:,}"

    def advance(self, by: int = 1, line_due: bool | None = None) -> None:
        """`line_due` says when to write a plain line, in place of the clock."""
        self.done += by
        now = time.monotonic()
        if self._on_terminal:
            due = now - self._shown >= self.BAR_SECONDS
        else:
            due = now - self._shown >= self.LINE_SECONDS if line_due is None else line_due
        if not due:
            return
        self._shown = now
        rate = (self.done - self._done_before) / max(now - self._start, 1e-9)
        left = "" if self.total is None else f", {clock((self.total - self.done) / rate)} left"
        status = f"{self.count} {self.unit}, {rate:,.1f}/s{left}"
        if self._on_terminal:
            self._draw(status)
        else:
            log.info(f"{self.title}: {status}")

    def _draw(self, status: str) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress

            columns = (self.title, BarColumn(), "{task.description}")
            self._bar = Progress(
                *columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
            )
            self._bar.add_task(status, total=self.total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=status, completed=self.done, refresh=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


@contextlib.contextmanager
def progress(title: str, total: int, unit: str = "items") -> Iterator[Meter]:
    with contextlib.closing(Meter(title, total, unit)) as meter:
        yield meter


@contextlib.contextmanager
def muted(when: bool = True) -> Iterator[None]:
    level = log.level
    log.setLevel(logging.ERROR if when else level)
    try:
        yield
    finally:
        log.setLevel(level)


@contextlib.contextmanager
def captured() -> Iterator[list[logging.LogRecord]]:
    """Collect what this thread says, for someone who is not at the terminal."""
    token = _captured.set(records := list[logging.LogRecord]())
    try:
        yield records
    finally:
        _captured.reset(token)


def table(cells: Sequence[Sequence[str]]) -> str:
    """Plain aligned text: the first column to the left, and the others to the right."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in cells]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("   ".join([row[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))]))
    return "\n".join(line.rstrip() for line in lines)
