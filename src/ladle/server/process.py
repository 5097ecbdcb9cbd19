"""The server's process, and how it stops."""

import contextlib
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from types import FrameType

import uvicorn
from starlette.types import ASGIApp


@contextlib.contextmanager
def private_temporary_folder() -> Iterator[str]:
    """Send every temporary file of this process to one folder, which goes with the block or with a fatal signal."""

    def die(number: int, _: object) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with tempfile.TemporaryDirectory(prefix="ladle-", ignore_cleanup_errors=True) as folder:
        fatal = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]
        before = {number: signal.signal(number, die) for number in fatal if signal.getsignal(number) != signal.SIG_IGN}
        tempfile.tempdir = folder
        try:
            yield folder
        finally:
            tempfile.tempdir = None
            for number, handler in before.items():
                signal.signal(number, handler)


class Server(uvicorn.Server):
    """Ctrl-C or SIGTERM lets the open requests finish. A second does not wait, and removes the folder `scratch`."""

    def __init__(self, app: ASGIApp, scratch: str) -> None:
        super().__init__(uvicorn.Config(app, log_level="warning", ws="none"))
        self._scratch = scratch

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit:
            shutil.rmtree(self._scratch, ignore_errors=True)
            os._exit(128 + sig)  # An ordinary exit aborts while another thread is inside torch.
        super().handle_exit(sig, frame)
