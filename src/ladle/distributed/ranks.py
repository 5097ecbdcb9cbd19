"""Run a command on rank 0, with the other ranks at hand."""

import concurrent.futures
import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar, cast

import torch

from ladle.distributed import launchers, sharing
from ladle.distributed.heartbeat import heartbeat
from ladle.distributed.launch import LocalTeam
from ladle.distributed.team import Team, dismiss
from ladle.errors import LadleError, RunFailed, Stopped

T = TypeVar("T")

LEAVING_SECONDS = 10  # After an error, rank 0 waits so long for ranks that are still at work.


def on_rank_zero(command: Callable[[], T]) -> T:
    """Call a function. If torchrun or srun has started several ranks, the others serve rank 0 and get its outcome."""
    if sharing.team is not None or (team := launchers.joined()) is None:
        return command()
    with _as_one_of(team), heartbeat(team):
        if team.rank:
            return cast(T, team.serve())
        try:
            result = command()
        except BaseException as error:
            _dismiss(team, error if isinstance(error, LadleError | Stopped) else RunFailed("Rank 0 has failed."))
            raise
        _dismiss(team, result)
        return result


@contextlib.contextmanager
def started(count: int, device_type: str) -> Iterator[None]:
    """Have so many ranks on this machine, unless a launcher has started some, and give each its device."""
    with _as_one_of(LocalTeam(count)) if sharing.team is None and count > 1 else contextlib.nullcontext():
        if sharing.team is not None and device_type == "cuda":
            tell_others(_take_gpu)
            torch.cuda.set_device(0)
        yield


def tell_others(function: Callable[[], object]) -> None:
    """Have every other rank call a function before its next work."""
    if team := sharing.team:
        team.submit_to(range(1, sharing.available()), partial(_set_up, function))


def _set_up(function: Callable[[], object]) -> None:
    try:
        function()
    except Exception as error:
        cast(Team, sharing.team).failure = error


def _take_gpu() -> None:
    if (own := int(os.environ["LOCAL_RANK"])) >= (count := torch.cuda.device_count()):
        raise LadleError(f"More ranks were started on a machine than its {count} GPUs.")
    torch.cuda.set_device(own)
    torch.backends.cudnn.allow_tf32 = False  # As on rank 0.


@contextlib.contextmanager
def _as_one_of(team: Team) -> Iterator[None]:
    sharing.team = team
    try:
        yield
    finally:
        sharing.team = None
        team.close()


def _dismiss(team: Team, outcome: object) -> None:
    sharing.forget_work()
    leaving = team.submit_to(team.others, partial(dismiss, outcome))
    concurrent.futures.wait(leaving, LEAVING_SECONDS if isinstance(outcome, BaseException) else None)
