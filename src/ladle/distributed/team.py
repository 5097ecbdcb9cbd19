"""The connections between the ranks. Rank 0 sends a function to another, which calls it and sends back the outcome."""

import contextlib
import os
import pickle
import queue
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from datetime import timedelta
from typing import TypeVar, cast

import torch
import torch.distributed as dist

from ladle.console import muted
from ladle.distributed import messages, signals
from ladle.errors import LadleError, RunFailed, Stopped, first_line
from ladle.tracebacks import users_traceback

T = TypeVar("T")

JOIN_TIMEOUT = timedelta(minutes=10)

Jobs = queue.SimpleQueue[tuple[bytearray, Future[object]] | None]


class RankCrashed(RunFailed):
    """A rank has met an unexpected error. The message is its traceback."""


class RankLost(RunFailed):
    """A rank's process has ended."""


class Dismissed(BaseException):
    """The command is over. Its one argument is the result, or else the error."""


class Team:
    """It is this process's place among the ranks, as given by torchrun's `variables`. They meet through `store`."""

    dumps = staticmethod(messages.dumps)

    def __init__(self, variables: Mapping[str, str], store: dist.Store) -> None:
        self.variables, self.store, self.thread = variables, store, threading.current_thread()
        self.rank, self.size = int(variables["RANK"]), int(variables["WORLD_SIZE"])
        self.local_size = int(variables.get("LOCAL_WORLD_SIZE") or self.size)
        self.is_broken = False  # Some rank is gone, or is stuck in a training that the others have left.
        self._group: Future[dist.ProcessGroup] = Future()
        self._queues: dict[int, Jobs] = {}
        self.failure: Exception | None = None  # If this rank could not be set up, each of its jobs fails with this.
        self.has_work: dict[int, str] = {}  # Rank 0 notes the digest of the shared work that each other rank holds.
        self._asking = threading.Lock()
        self.couriers: list[threading.Thread] = []
        threading.Thread(target=self._connect, daemon=True).start()  # Meanwhile, rank 0 gets on with its own work.

    def _connect(self) -> None:
        try:
            store = dist.PrefixStore("team", self.store)
            self._group.set_result(
                cast(dist.ProcessGroup, dist.ProcessGroupGloo(store, self.rank, self.size, JOIN_TIMEOUT))
            )
        except RuntimeError as error:
            self.give_up(
                RunFailed(
                    f"Not all {self.size} ranks could be reached: {first_line(error)}\nUnder SLURM, start them with "
                    "srun. Set GLOO_SOCKET_IFNAME to the network interface that joins their machines."
                )
            )

    def give_up(self, error: RunFailed) -> None:
        """Stop waiting for ranks that have not joined."""
        if not self._group.done():
            self._group.set_exception(error)

    @contextlib.contextmanager
    def own_threads(self) -> Iterator[None]:
        """Use only this rank's share of the cores. A launcher has seen to that already."""
        yield

    def loss_of(self, rank: int) -> RankLost:
        return RankLost(f"Rank {rank} has ended, or its machine cannot be reached.")

    @property
    def others(self) -> range:
        return range(1, self.size)

    # On rank 0

    def submit(self, rank: int, function: Callable[[], T]) -> Future[T]:
        """Have a rank call a function, after those that it has been given before."""
        return self.submit_to([rank], function)[0]

    def submit_to(self, ranks: Sequence[int], function: Callable[[], T]) -> list[Future[T]]:
        """Have several ranks call a function. It may be large, so they are all sent the same bytes."""
        return cast(list[Future[T]], self.submit_pickled(ranks, self.dumps(function))) if ranks else []

    def submit_pickled(self, ranks: Sequence[int], job: bytearray) -> list[Future[object]]:
        futures = [Future[object]() for _ in ranks]
        for rank, future in zip(ranks, futures, strict=True):
            if rank not in self._queues:
                self._queues[rank] = jobs = Jobs()
                self.couriers.append(threading.Thread(target=self._carry, args=[rank, jobs], daemon=True))
                self.couriers[-1].start()
            self._queues[rank].put((job, future))
        return futures

    def close(self) -> None:
        """Let the threads that talk to the other ranks end, once they have sent all that is queued."""
        for jobs in self._queues.values():
            jobs.put(None)
        self._queues = {}

    def _carry(self, rank: int, jobs: Jobs) -> None:
        for job, future in iter(jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._exchange(rank, job))
                except BaseException as error:
                    future.set_exception(error)

    def _exchange(self, rank: int, message: bytearray) -> object:
        while True:
            try:
                messages.send(self._group.result(), rank, message)
                reply = messages.receive(self._group.result(), rank)
            except RuntimeError as error:
                self.is_broken = True
                raise self.loss_of(rank) from error
            kind, value = pickle.loads(reply)
            if kind == "question":
                message = self.dumps(value())
            elif kind == "error":
                raise value
            else:
                return value

    # On the other ranks

    def ask(self, question: Callable[[], T]) -> T:
        """Have rank 0 call a function, while it waits for this rank's work."""
        with self._asking:
            messages.send(self._group.result(), 0, self.dumps(("question", question)))
            return pickle.loads(messages.receive(self._group.result(), 0))

    def serve(self) -> object:
        """Do what rank 0 sends until the command is over, and return its result or raise its error."""
        received = signals.Deferred()  # An idle rank leaves it to its next job to stop.
        with signals.handled(received), muted():
            try:
                while not self.is_broken:
                    self._answer(messages.receive(self._group.result(), 0), received)
            except Dismissed as end:
                if isinstance(outcome := end.args[0], BaseException):
                    raise outcome from None
                return outcome
            except RuntimeError as error:
                raise Stopped(received.pending) if received.pending else self.loss_of(0) from error
        os._exit(1)  # Only that frees the ranks that are waiting for this one.

    def _answer(self, job: bytearray, received: signals.Deferred) -> None:
        try:
            with signals.handled():
                function = pickle.loads(job)
                if (received.pending or self.failure) and getattr(function, "func", None) is not dismiss:
                    raise self.failure or Stopped(received.pending)
                reply = self.dumps(("result", function()))
        except Dismissed:
            messages.send(self._group.result(), 0, self.dumps(("result", None)))
            raise
        except (LadleError, Stopped, MemoryError, torch.OutOfMemoryError) as error:
            reply = self.dumps(("error", error))
        except Exception as error:
            about = users_traceback(error) or traceback.format_exc()
            reply = self.dumps(("error", RankCrashed(f"Rank {self.rank} failed:\n{about}")))
        messages.send(self._group.result(), 0, reply)


def dismiss(outcome: object) -> None:
    raise Dismissed(outcome)
