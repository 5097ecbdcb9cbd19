"""Stopping on a signal: at once outside training, and at the next step boundary inside it."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

from ladle.errors import Stopped

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)]
REQUEUE_SECONDS = 60


def install(handler: Callable[[int, object], None]) -> dict[int, "signal._HANDLER"]:
    """Returns the handlers that were there. Only the main thread can have any."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    return {number: signal.signal(number, handler) for number in SIGNALS}


def stop_now(number: int, _: object = None) -> None:
    raise Stopped(number)


@contextlib.contextmanager
def handled(handler: Callable[[int, object], None] = stop_now) -> Iterator[None]:
    before = install(handler)
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, signal.SIG_DFL if old is None else old)


@contextlib.contextmanager
def passed_on_to_submitit() -> Iterator[None]:
    """submitit's handler of SIGUSR2 requeues a job and ends it on the spot. So it gets that once the run is saved.

    SLURM may send SIGTERM first. Then the job waits, saved, for that signal or for its end.
    """
    try:
        yield
    except Stopped as stop:
        if stop.number == signal.SIGUSR2:
            signal.raise_signal(signal.SIGUSR2)
        if stop.number != signal.SIGINT:
            time.sleep(REQUEUE_SECONDS)
        raise


class Deferred:
    """A handler that only takes note, except of a second Ctrl-C."""

    def __init__(self) -> None:
        self.pending = 0

    def __call__(self, number: int, _: object) -> None:
        if number == self.pending == signal.SIGINT:
            raise Stopped(number)
        self.pending = number
