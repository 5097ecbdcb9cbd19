"""Start further ranks on this machine, beside this process, which is rank 0. As a program, it is one of those."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

import torch
import torch.distributed as dist

from ladle.distributed import sharing
from ladle.distributed.team import JOIN_TIMEOUT, RankLost, Team

HOST = "127.0.0.1"


class LocalTeam(Team):
    def __init__(self, size: int) -> None:
        store = dist.TCPStore(HOST, 0, is_master=True, wait_for_workers=False, timeout=JOIN_TIMEOUT)
        self.threads = int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or torch.get_num_threads() // size or 1)
        sizes = {"WORLD_SIZE": str(size), "LOCAL_WORLD_SIZE": str(size), "GROUP_RANK": "0"}
        each = [
            sizes | {"MASTER_ADDR": HOST, "MASTER_PORT": str(store.port), "RANK": str(rank), "LOCAL_RANK": str(rank)}
            for rank in range(size)
        ]
        quiet = {"TORCH_CPP_LOG_LEVEL": "ERROR", "OMP_NUM_THREADS": str(self.threads)}
        self.processes = {
            rank: subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(os.getpid()), *sys.path, os.getcwd()],  # noqa: PTH109
                env=quiet | dict(os.environ) | each[rank],
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # A Ctrl-C is for rank 0, which stops the others.
            )
            for rank in range(1, size)
        }
        super().__init__(each[0], store)
        for rank in self.processes:
            threading.Thread(target=lambda rank: self.give_up(self.loss_of(rank)), args=[rank], daemon=True).start()

    @contextlib.contextmanager
    def own_threads(self) -> Iterator[None]:
        before = torch.get_num_threads()
        torch.set_num_threads(min(before, self.threads))
        try:
            yield
        finally:
            torch.set_num_threads(before)

    def loss_of(self, rank: int) -> RankLost:
        code = self.processes[rank].wait()
        return RankLost(f"Rank {rank} " + (f"was killed by {signal.Signals(-code).name}." if code < 0 else "failed."))

    def close(self) -> None:
        for process in self.processes.values():
            process.kill()
            process.wait()
        super().close()
        for courier in self.couriers:
            courier.join()


def _die_with(parent: int) -> None:
    """The lock on a run's folder goes with rank 0, so the others must not outlive it."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def main(parent: str, *paths: str) -> None:
    threading.Thread(target=_die_with, args=[int(parent)], daemon=True).start()
    sys.path += paths  # The user's code is imported from where rank 0 found it.
    sharing.team = Team(os.environ, dist.TCPStore(HOST, int(os.environ["MASTER_PORT"]), timeout=JOIN_TIMEOUT))
    with contextlib.suppress(BaseException):  # Rank 0 reports whatever has gone wrong.
        sharing.team.serve()
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
