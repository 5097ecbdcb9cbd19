"""The program that `launch` starts for each rank."""

import os
import pickle
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

from ladle.process import starting_up
from ladle.tracebacks import users_traceback


def main(private: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # While importing, there is nothing to save or to say.
    parent, folder, source, member = pickle.loads((private / "arguments").read_bytes())
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()

    with starting_up():
        from ladle.config.own_module import is_own_module
        from ladle.console import muted
        from ladle.core.devices import Devices
        from ladle.distributed import world
        from ladle.errors import LadleError, Stopped
        from ladle.files import writing
        from ladle.runs.fitting import explaining_out_of_memory
        from ladle.runs.folder import read_config
        from ladle.runs.job import Job
        from ladle.runs.own_module import OwnJob
        from ladle.runs.processes.launch import RankCrashed

    rank = os.environ["RANK"]
    try:
        config = read_config(folder)
        world.join(Devices.of(config["trainer"]))  # First, since it picks the rank's GPU.
        with muted():  # The parent has already logged the set-up, and checked that the code is trusted.
            job = OwnJob(config, folder) if is_own_module(config) else Job.build(config, source, folder, True)
        try:
            with explaining_out_of_memory(), muted(not world.is_rank_zero()):
                job.train(member)
        finally:
            job.close_loggers(sys.exception())
    except (Exception, Stopped) as error:
        expected = isinstance(error, LadleError | Stopped)
        with writing(private / f"error-{rank}") as file:
            pickle.dump(
                error
                if expected
                else RankCrashed(f"Rank {rank} failed:\n{users_traceback(error) or traceback.format_exc()}"),
                file,
            )
        os._exit(1)  # An orderly exit could wait for ranks that are gone.
    os._exit(0)


def _die_with(parent: int) -> None:
    """The folder's lock goes with the parent, so its ranks must not outlive it."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
