"""The server's process, and how it stops."""

import os
import socket
import tempfile
from types import FrameType

import uvicorn

from ladle.inference import Model
from ladle.server.app import create_app


class Server(uvicorn.Server):
    """Ctrl-C or SIGTERM lets the open requests finish, and a second does not wait. No upload is left on the disk."""

    def __init__(self, model: Model, name: str, hosts: frozenset[str] | None) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="ladle-", ignore_cleanup_errors=True)
        tempfile.tempdir = self._scratch.name  # Every temporary file of this process now goes there.
        super().__init__(uvicorn.Config(create_app(model, name, hosts), log_level="warning", ws="none"))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        self._scratch.cleanup()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit:
            self._scratch.cleanup()
            os._exit(128 + sig)  # An ordinary exit aborts while another thread is inside torch.
        super().handle_exit(sig, frame)
