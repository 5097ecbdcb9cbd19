"""Stop the worker processes of a sweep when the sweep is stopped. They learn of it from a file in a shared folder."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from ladle.distributed import signals
from ladle.errors import Stopped
from ladle.files import write_text

STOP = "stop"


@contextlib.contextmanager
def stopping_workers(folder: Path) -> Iterator[None]:
    """Have a signal to the sweep wait until each running job has saved and ended. A second signal does not wait."""

    def stop(number: int, _: object) -> None:
        signals.install(signals.stop_now)
        write_text(folder / STOP, "")
        for lock in list(folder.glob("*.lock")):
            with FileLock(lock):
                pass
        raise Stopped(number, "To continue, repeat the command with its run.dir and run.resume=auto.")

    with signals.handled(stop):
        yield


@contextlib.contextmanager
def stopping_with_sweep(folder: Path) -> Iterator[None]:
    """Raise `Stopped` in a worker's job once the sweep is stopped or has died, just as SIGTERM would."""
    parent, has_ended = os.getppid(), threading.Event()

    def watch() -> None:
        while not has_ended.wait(0.1):
            if (folder / STOP).exists() or os.getppid() != parent:
                write_text(folder / STOP, "")  # For the jobs that a dead sweep has left in the queue.
                os.kill(os.getpid(), signal.SIGTERM)
                return

    signals.install(lambda *_: None)  # If an idle worker died of a signal, joblib would kill those that are saving.
    with FileLock(folder / f"{os.getpid()}.lock"), signals.handled():
        if (folder / STOP).exists():
            raise Stopped(signal.SIGTERM)
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            has_ended.set()
