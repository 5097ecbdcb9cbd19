"""End the job if a machine falls silent. One that loses its power or its network closes no connection."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator

from ladle.console import log
from ladle.distributed.team import Team

BEAT_SECONDS, SILENT_SECONDS = 10.0, 600.0


@contextlib.contextmanager
def heartbeat(team: Team) -> Iterator[None]:
    """Have each machine's first rank count in the store, and listen for the others. The launcher ends the rest."""
    has_ended, firsts = threading.Event(), range(0, team.size, team.local_size)
    others = [] if team.rank not in firsts else [0] if team.rank else firsts[1:]
    heard = dict.fromkeys(others, (0, time.monotonic()))

    def beat() -> None:
        while not has_ended.wait(BEAT_SECONDS):
            with contextlib.suppress(RuntimeError):
                team.store.add(f"alive/{team.rank}", 1)
                counts = {rank: team.store.add(f"alive/{rank}", 0) for rank in others}
                heard.update({rank: (n, time.monotonic()) for rank, n in counts.items() if n != heard[rank][0]})

    def listen() -> None:  # It has a thread of its own, since a call to a store that is gone may never return.
        while not has_ended.wait(BEAT_SECONDS):
            for rank in (rank for rank in others if time.monotonic() - heard[rank][1] > SILENT_SECONDS):
                log.error(f"Error: The machine of rank {rank} has fallen silent. `ladle resume` goes on.")
                os._exit(1)

    for work in (beat, listen) if others else ():
        threading.Thread(target=work, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()
