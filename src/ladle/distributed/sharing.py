"""Share the parts of a stage over the ranks. With one process, this is a plain loop. It needs no torch."""

import contextlib
import itertools
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

from ladle.console import log
from ladle.errors import first_line
from ladle.storage.journal import resumable

if TYPE_CHECKING:
    from ladle.distributed.team import Team

A = TypeVar("A")
B = TypeVar("B")
Work = Callable[[Sequence[A]], Iterable[B]]  # It takes some parts, and yields one result for each.

# A rank may have so many results waiting. One that has to read its own shards may be a whole shard ahead.
AHEAD, AHEAD_IF_PLACED = 2, 1024

team: "Team | None" = None  # It is set while this process is one of several.
_has_part = False  # Work that is itself a part is not shared again.
_numbers = itertools.count()
_received: dict[int, object] = {}


def available() -> int:
    """Return how many ranks the calling code can have work for it, with its own."""
    is_leading = team is not None and team.rank == 0 and threading.current_thread() is team.thread
    return team.size if team and is_leading and not _has_part else 1


def node_share() -> float:
    """Return the share of all ranks that are on this machine."""
    return team.local_size / team.size if team else 1


@contextlib.contextmanager
def unshared() -> Iterator[None]:
    """Keep all work in this process, while the other ranks are busy with something else."""
    global _has_part
    before, _has_part = _has_part, True
    try:
        with team.own_threads() if team else contextlib.nullcontext():
            yield
    finally:
        _has_part = before


def agreeing(look: Callable[[], object]) -> list[int]:
    """Return the ranks of the first machine, and those of the others on which `look` finds the same as here."""
    if team is None or available() == 1:
        return [0]
    far = range(team.local_size, team.size)
    theirs = dict(zip(far, team.submit_to(far, look), strict=True))
    own = look() if theirs else None
    return [rank for rank in range(team.size) if rank not in theirs or theirs[rank].result() == own]


def shared(
    work: Work[A, B],
    parts: Sequence[A],
    *,
    key: str | None = None,
    ranks: Callable[[], Sequence[int]] | None = None,
    places: Sequence[float] | None = None,
    at_once: int = 1,
) -> Iterator[B]:
    """Yield the result of each part, in order.

    Args:
        work: It is pickled once for each rank, with all that it refers to.
        parts: They must not depend on the number of ranks, so that the results do not.
        key: It names the work and its parts. With one, a stage that was stopped goes on from its finished parts.
        ranks: It returns those that can do the work, if not all can.
        places: They put each part from 0, the first rank, to 1, the end of the last. Otherwise ranks take turns.
        at_once: A rank gets up to so many parts at a time.
    """

    def results_from(start: int) -> Iterable[B]:
        if len(parts) - start < 2 or available() == 1 or len(able := ranks() if ranks else range(available())) == 1:
            return work(parts[start:])
        size = min(at_once, -(-(len(parts) - start) // len(able)))
        spots = [able[min(len(able) - 1, int(one * len(able)))] for one in places] if places is not None else None
        owners = spots[start:] if spots else [able[at // size % len(able)] for at in range(len(parts) - start)]
        jobs = deque[tuple[int, list[A]]]()
        for owner, part in zip(owners, parts[start:], strict=True):
            if not jobs or jobs[-1][0] != owner or len(jobs[-1][1]) == size:
                jobs.append((owner, []))
            jobs[-1][1].append(part)
        return _on_ranks(work, jobs, AHEAD_IF_PLACED if spots else AHEAD)

    return resumable(key, results_from) if key and len(parts) > 1 else iter(results_from(0))


def _on_ranks(work: Work[A, B], jobs: Sequence[tuple[int, list[A]]], ahead: int) -> Iterator[B]:
    assert team is not None
    own_team, number = team, next(_numbers)
    try:
        pickled = own_team.dumps(work)
    except (TypeError, RuntimeError, pickle.PicklingError) as error:  # The user's code may hold anything.
        log.warning(f"One process does this stage, since its work cannot be sent to others: {first_line(error)}")
        yield from work([part for _, parts in jobs for part in parts])
        return
    to_do = {rank: deque[list[A]]() for rank, _ in jobs}
    for rank, parts in jobs:
        to_do[rank].append(parts)
    started = {rank: deque[Future[list[B]]]() for rank in to_do}

    def start(rank: int) -> None:
        if rank:
            started[rank].append(own_team.submit(rank, partial(_do, number, to_do[rank].popleft())))
        else:
            started[0].append(Future())
            with unshared():
                started[0][-1].set_result(list(work(to_do[0].popleft())))

    def may_start(rank: int) -> bool:
        return bool(to_do.get(rank)) and len(started[rank]) < ahead

    helpers = [rank for rank in to_do if rank]
    try:
        own_team.submit_to(helpers, partial(_keep, number, pickled))
        del pickled
        for rank in helpers:
            while may_start(rank):
                start(rank)
        for rank, _ in jobs:
            while may_start(0) and not (started[rank] and started[rank][0].done()):
                start(0)
            results = started[rank].popleft().result()
            if rank and may_start(rank):
                start(rank)
            yield from results
    finally:
        for rank in helpers:
            for future in started[rank]:
                future.cancel()
            own_team.submit(rank, partial(_keep, number, None))


def _keep(number: int, work: bytearray | None) -> None:
    _received[number] = work


def _do(number: int, parts: Sequence[A]) -> list[B]:
    if isinstance(pickled := _received[number], bytearray):
        _received[number] = pickle.loads(pickled)
    return list(cast(Work[A, B], _received[number])(parts))
