"""The errors that reach users as a message, not as a traceback, and help with wording them."""

import difflib
import signal
from collections.abc import Iterable


class LadleError(Exception):
    """A mistake that the user can mend. The message names the cause and the cure."""

    exit_code = 2


class NotThere(LadleError):
    """The data lacks what it was said to hold: a named set's files, or an array of some name."""


class Unavailable(LadleError):
    """A pretrained model cannot be downloaded or loaded."""


class RunFailed(LadleError):
    """A sound request that could not be carried out, such as a training that diverged."""

    exit_code = 1


class Diverged(RunFailed):
    """The numbers of a training are no longer finite."""


class WorseThanConstant(Diverged):
    """A training has ended worse than a constant answer, so no resume can mend it."""


class Stopped(BaseException):
    """A signal ended the run. Like `KeyboardInterrupt`, it passes `except Exception`."""

    def __init__(self, number: int, advice: str = "") -> None:
        super().__init__(number, advice)
        self.number, self.advice, self.exit_code = number, advice, 128 + number

    def __str__(self) -> str:
        return f"Stopped by {signal.Signals(self.number).name}. {self.advice}".strip()


def listed(things: Iterable[object], most: int = 8) -> str:
    """The first few things, and how many more there are."""
    names = [str(thing) for thing in things]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def unknown(kind: str, name: object, known: Iterable[str]) -> LadleError:
    """The error for a mistyped name: it offers the nearest known one, or else lists them."""
    known = list(known)
    nearest = difflib.get_close_matches(str(name), known, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {listed(known, 16)}."
    return LadleError(f"Unknown {kind} '{name}'. {hint}")


def first_line(error: BaseException) -> str:
    """Of a library's message, which may be long or empty."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
