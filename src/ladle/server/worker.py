"""One thread runs the model. Requests that have come in meanwhile, and ask the same, share its next batch."""

import asyncio
import queue
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from concurrent.futures import Future
from typing import NamedTuple

from ladle.console import captured
from ladle.data import Index
from ladle.files import Json
from ladle.inference import Model
from ladle.server.inputs import MOST_INPUTS
from ladle.server.verbs import Verb

FIRST_TURN = 4  # So many inputs show how long one takes.
TURN_SECONDS = 0.25  # A long request gives way to the others about this often.


class Job(NamedTuple):
    verb: Verb
    inputs: Index
    answer: Future[list[Json]]


class Worker:
    def __init__(self, model: Model) -> None:
        self.model, self._waiting = model, queue.SimpleQueue[Job]()
        threading.Thread(target=self._work, daemon=True).start()

    def submit(self, verb: Verb, index: Index) -> Future[list[Json]]:
        self._waiting.put(job := Job(verb, index, Future()))
        return job.answer

    async def turns(self, verb: Verb, index: Index) -> AsyncIterator[tuple[int, list[Json]]]:
        """Yield how many inputs are done, and their latest rows. Each turn queues behind the other requests."""
        if not verb.shares_batches:  # It cannot be cut up, so it runs beside the others.
            yield len(index), await asyncio.to_thread(rows_of, verb, self.model, index)
            return
        done, size = 0, FIRST_TURN
        while done < len(index):
            part, start = slice(done, done := min(done + size, len(index))), time.monotonic()
            some = Index(index.origin, index.names[part], index.items[part])
            rows = await asyncio.wrap_future(self.submit(verb, some))
            size = max(1, min(4 * size, int(size * TURN_SECONDS / (time.monotonic() - start + 1e-6))))
            yield done, rows

    def _work(self) -> None:
        while True:
            for jobs in self._batches():
                self._answer(jobs)

    def _batches(self) -> list[list[Job]]:
        jobs = [self._waiting.get()]
        while not self._waiting.empty() and sum(len(job.inputs) for job in jobs) < MOST_INPUTS:
            jobs.append(self._waiting.get())
        alike = defaultdict[Verb, list[Job]](list)
        for job in jobs:
            if job.answer.set_running_or_notify_cancel():
                alike[job.verb].append(job)
        return list(alike.values())

    def _answer(self, jobs: list[Job]) -> None:
        try:
            answers = self._together(jobs) if len(jobs) > 1 else [rows_of(jobs[0].verb, self.model, jobs[0].inputs)]
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].answer.set_exception(error)
            else:  # So that one request's fault fails no other.
                for job in jobs:
                    self._answer([job])
        else:
            for job, rows in zip(jobs, answers, strict=True):
                job.answer.set_result(rows)

    def _together(self, jobs: list[Job]) -> list[list[Json]]:
        """An input may give several rows, so each goes by a number for the while."""
        owners = [(place, name) for place, job in enumerate(jobs) for name in job.inputs.names]
        index, answers = Index("the requests"), [list[Json]() for _ in jobs]
        index.add(map(str, range(len(owners))), [item for job in jobs for item in job.inputs.items], None)
        for row in rows_of(jobs[0].verb, self.model, index):
            place, name = owners[int(row["input"])]
            answers[place].append(row | {"input": name})
        return answers


def rows_of(verb: Verb, model: Model, index: Index) -> list[Json]:
    with captured():  # What it would say about people's inputs does not belong in the server's log.
        return list(verb.rows(model, index))
