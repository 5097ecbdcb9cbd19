"""Have all ranks train together. Only then is there a default process group, and only then is NCCL used."""

import concurrent.futures
import contextlib
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import TypeVar, cast

import torch
import torch.distributed as dist

from ladle.console import log
from ladle.distributed import sharing
from ladle.distributed.messages import PATIENCE
from ladle.distributed.team import JOIN_TIMEOUT, RankCrashed, RankLost, Team
from ladle.errors import Diverged, LadleError, Stopped
from ladle.process import environment

T = TypeVar("T")

ON_EVERY_RANK = Stopped, Diverged  # The ranks agree on these between two steps.
REPORT_SECONDS = 3  # After an error, rank 0 waits so long to hear what the others have met.
STUCK_SECONDS = 120  # If another rank has failed so long ago, rank 0 is caught in NCCL.

_cpu_group: "dist.ProcessGroup | None" = None  # Decisions go through it, so they cost the device no synchronisation.
_numbers = itertools.count()
_prepared: list[Callable[[], None]] = []


def size() -> int:
    return dist.get_world_size() if _cpu_group else 1


def rank() -> int:
    return dist.get_rank() if _cpu_group else 0


def is_rank_zero() -> bool:
    return rank() == 0


def nodes() -> int:
    return sharing.team.size // sharing.team.local_size if sharing.team else 1


def together(train: Callable[[], None], prepare: Callable[[], Callable[[], None]], device_type: str) -> None:
    """Call `train` here, and at the same time on each other rank whatever `prepare` has returned there."""
    if sharing.available() == 1:
        return train()
    team = cast(Team, sharing.team)
    sharing.forget_work()
    for future in team.submit_to(team.others, partial(_prepare, prepare)):
        future.result()
    session = partial(_session, next(_numbers), device_type)
    others = team.submit_to(team.others, partial(_take_part, session))
    try:
        with _never_stuck(others), sharing.unshared(), session():
            train()
    except BaseException as own:
        ended, running = concurrent.futures.wait(others, REPORT_SECONDS)
        team.is_broken |= bool(running) or not isinstance(own, ON_EVERY_RANK)
        # Once one rank has failed, the others fail for lack of it.
        errors = sorted(filter(None, (one.exception() for one in ended)), key=_how_secondary)
        if errors and isinstance(own, RuntimeError):
            raise errors[0] from None
        raise
    for future in others:
        future.result()
    return None


def _how_secondary(error: BaseException) -> tuple[bool, bool]:
    return isinstance(error, RankCrashed), isinstance(error, RankLost)


def _prepare(prepare: Callable[[], Callable[[], None]]) -> None:
    _prepared[:] = [prepare()]


def _take_part(session: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
    try:
        with session():
            _prepared.pop()()
    except BaseException as error:
        cast(Team, sharing.team).is_broken = not isinstance(error, ON_EVERY_RANK)
        raise


@contextlib.contextmanager
def _session(number: int, device_type: str) -> Iterator[None]:
    global _cpu_group
    team, is_nccl = cast(Team, sharing.team), device_type == "cuda" and dist.is_nccl_available()
    store = dist.PrefixStore(f"training/{number}", team.store)
    with environment(dict(team.variables)):  # Lightning goes by them.
        dist.init_process_group(
            "nccl" if is_nccl else "gloo", store=store, rank=team.rank, world_size=team.size, timeout=JOIN_TIMEOUT
        )
        try:
            _cpu_group = cast(dist.ProcessGroup, dist.new_group(backend="gloo", timeout=PATIENCE))
            yield
        except BaseException as error:
            if is_nccl and not isinstance(error, ON_EVERY_RANK):  # An orderly end would wait for the other ranks.
                dist.distributed_c10d._abort_process_group()
            raise
        finally:
            _cpu_group = None
            if dist.is_initialized():
                dist.destroy_process_group()


@contextlib.contextmanager
def _never_stuck(others: list[Future[None]]) -> Iterator[None]:
    """End the process if another rank has failed and this one does not notice, as NCCL would not for long."""
    has_left = threading.Event()

    def watch() -> None:
        ended = concurrent.futures.wait(others, return_when=concurrent.futures.FIRST_EXCEPTION).done
        if (error := next(filter(None, (one.exception() for one in ended)), None)) and not has_left.wait(STUCK_SECONDS):
            log.error(f"Error: {error} `ladle resume` goes on from the last checkpoint.")
            os._exit(error.exit_code if isinstance(error, LadleError | Stopped) else 1)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        has_left.set()


def all_gather(value: T) -> list[T]:
    """Return the value of each rank, in their order."""
    gathered = [value] * size()
    if _cpu_group:
        dist.all_gather_object(gathered, value, group=_cpu_group)
    return gathered


def all_reduce_max(*numbers: int) -> list[int]:
    """Wait for all ranks, and return for each number the greatest that any of them has."""
    if not _cpu_group:
        return list(numbers)
    values = torch.tensor(numbers, dtype=torch.int64)
    dist.all_reduce(values, dist.ReduceOp.MAX, group=_cpu_group)
    return values.tolist()
