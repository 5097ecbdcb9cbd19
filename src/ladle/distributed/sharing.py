"""Share the parts of a stage over the ranks. With one process, this is a plain loop. It needs no torch."""

import contextlib
import itertools
import pickle
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache, partial
from typing import TYPE_CHECKING, TypeVar, cast

from ladle.console import log
from ladle.errors import first_line
from ladle.files import digest
from ladle.storage.journal import resumable

if TYPE_CHECKING:
    from ladle.distributed.team import Team

A = TypeVar("A")
B = TypeVar("B")
Work = Callable[[Sequence[A]], Iterable[B]]  # It takes some parts, and yields one result for each.

# A rank may have so many results waiting. One that has to read its own shards may be a whole shard ahead.
AHEAD, AHEAD_IF_PLACED = 8, 1024

team: "Team | None" = None  # It is set while this process is one of several.
_has_part = False  # Work that is itself a part is not shared again.
_work: object = None  # On a rank other than 0, it is what was sent last, pickled until it is first used.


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
        places: They put each part from 0, the first rank, to 1, the end of the last. Otherwise a free one does it.
        at_once: A rank gets up to so many parts at a time.
    """

    def results_from(start: int) -> Iterable[B]:
        if len(parts) - start < 2 or available() == 1 or len(able := ranks() if ranks else range(available())) == 1:
            return work(parts[start:])
        size = min(at_once, -(-(len(parts) - start) // len(able)))
        owners = [able[min(len(able) - 1, int(one * len(able)))] for one in places] if places else [None] * len(parts)
        jobs, queues = list[list[A]](), defaultdict[int | None, deque[int]](deque)
        for owner, own in itertools.groupby(range(start, len(parts)), owners.__getitem__):
            while job := [parts[at] for at in itertools.islice(own, size)]:
                queues[owner].append(len(jobs))
                jobs.append(job)
        to_do = {rank: queues[rank if places else None] for rank in able[: None if places else len(jobs)]}
        return _on_ranks(work, jobs, to_do, len(able) * (AHEAD_IF_PLACED if places else AHEAD))

    return resumable(key, results_from) if key and len(parts) > 1 else iter(results_from(0))


def _on_ranks(work: Work[A, B], jobs: list[list[A]], to_do: dict[int, deque[int]], ahead: int) -> Iterator[B]:
    """Have each rank take the jobs that its queue numbers, none more than `ahead` of the one that is waited for."""
    assert team is not None
    own_team, helpers = team, [rank for rank, queue in to_do.items() if rank and queue]
    try:
        name = digest(pickled := own_team.dumps(work))
    except (TypeError, RuntimeError, pickle.PicklingError) as error:  # The user's code may hold anything.
        log.warning(f"One process does this stage, since its work cannot be sent to others: {first_line(error)}")
        yield from work([part for parts in jobs for part in parts])
        return
    results, running = dict[int, Future[list[B]]](), {rank: list[Future[list[B]]]() for rank in helpers}

    def take(rank: int, awaited: int) -> int | None:
        return to_do[rank].popleft() if to_do[rank] and to_do[rank][0] < awaited + ahead else None

    def hand_out(awaited: int) -> None:
        """Give each other rank a job, and while there are plenty a second, so that it need not wait for that."""
        for least in (0, 1):
            for rank in helpers:
                running[rank] = [one for one in running[rank] if not one.done()]
                is_due = len(running[rank]) <= least and len(to_do[rank]) > least * len(to_do)
                if is_due and (at := take(rank, awaited)) is not None:
                    if own_team.has_work.get(rank) != name:
                        own_team.has_work[rank] = name
                        own_team.submit_pickled([rank], keeping())
                    running[rank].append(results.setdefault(at, own_team.submit(rank, partial(_do, jobs[at]))))

    keeping = cache(lambda: own_team.dumps(partial(_keep, pickled)))
    try:
        for awaited in range(len(jobs)):
            while not (awaited in results and results[awaited].done()):
                own = take(0, awaited)
                hand_out(awaited)
                if own is None:
                    wait([one for each in running.values() for one in each], return_when=FIRST_COMPLETED)
                    continue
                with unshared():
                    results.setdefault(own, Future()).set_result(list(work(jobs[own])))
            hand_out(awaited)
            yield from results.pop(awaited).result()
    finally:
        for future in results.values():
            future.cancel()


def _keep(work: bytearray | None) -> None:
    """A rank keeps its latest work, since a stage such as a race's features comes in several rounds."""
    global _work
    _work = work


def _do(parts: Sequence[A]) -> list[B]:
    global _work
    if isinstance(_work, bytearray):
        _work = pickle.loads(_work)
    return list(cast(Work[A, B], _work)(parts))


def forget_work() -> None:
    """Have the other ranks free what their latest work holds."""
    assert team is not None
    team.submit_to(team.others, partial(_keep, None))
    team.has_work.clear()
