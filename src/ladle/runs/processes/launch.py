"""Start a run's ranks on this machine with torch's launcher, pass signals on to them, and wait for them."""

import contextlib
import logging
import os
import pickle
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs, start_processes

from ladle.distributed import signals
from ladle.errors import RunFailed, Stopped


def launch(folder: Path, source: object, member: str, count: int) -> None:
    """The ranks train on the saved config. Their arguments and their errors pass through a private folder."""
    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)
    rendezvous = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    shared = {
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(max(1, torch.get_num_threads() // count))),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(rendezvous.port),
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "TORCH_CPP_LOG_LEVEL": os.environ.get("TORCH_CPP_LOG_LEVEL", "ERROR"),
        "WORLD_SIZE": str(count),
        "LOCAL_WORLD_SIZE": str(count),
        "GROUP_RANK": "0",
    }
    received = signals.Deferred()
    with tempfile.TemporaryDirectory(prefix="ladle-") as private, signals.handled(received):
        Path(private, "arguments").write_bytes(pickle.dumps((os.getpid(), folder, source, member)))
        with ThreadPoolExecutor(1) as thread:  # On the main thread, the launcher would take over the signals.
            ranks = thread.submit(
                start_processes,
                "ladle",
                sys.executable,
                args=dict.fromkeys(range(count), ("-P", "-m", "ladle.runs.processes.rank", private)),
                envs={rank: {**shared, "RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(count)},
                logs_specs=DefaultLogsSpecs(log_dir=private),
            ).result()
        try:
            passed_on = 0
            while (result := ranks.wait(timeout=0.1, period=0.05)) is None:
                if received.pending != passed_on:
                    passed_on = received.pending
                    for pid in ranks.pids().values():
                        with contextlib.suppress(ProcessLookupError):
                            os.kill(pid, passed_on)
        finally:
            ranks.close(getattr(signal, "SIGKILL", signal.SIGTERM))
        errors = _errors(private)

    if errors and not isinstance(errors[0], RankCrashed):
        raise errors[0]
    if received.pending:
        raise Stopped(received.pending)
    if result.is_failed():
        rank, end = min(result.failures.items(), key=lambda failure: failure[1].timestamp)
        if errors and end.exitcode > 0:
            raise errors[0]
        raise RunFailed(f"Rank {rank} " + (f"was killed by {end.signal_name()}." if end.exitcode < 0 else "failed."))


class RankCrashed(RunFailed):
    """An unexpected error in a rank, with its traceback as the message."""


def _errors(private: str) -> list[BaseException]:
    """The earliest first. Once one rank has failed, the others fail for lack of it."""
    files = sorted(Path(private).glob("error-*"), key=lambda file: file.stat().st_mtime_ns)
    return sorted((pickle.loads(file.read_bytes()) for file in files), key=lambda error: isinstance(error, RankCrashed))
