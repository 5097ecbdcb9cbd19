"""One thread runs the model. Requests that have come in meanwhile, and ask the same, share its next batch."""

import queue
import tempfile
import threading
from collections import defaultdict
from concurrent.futures import Future
from typing import NamedTuple

from ladle.data import Index
from ladle.files import Json
from ladle.inference import Model
from ladle.process import environment
from ladle.server.inputs import MOST_INPUTS
from ladle.server.verbs import Verb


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

    def _work(self) -> None:
        while True:
            batches = self._batches()
            # What a verb caches of an upload must not outlive it.
            with tempfile.TemporaryDirectory(prefix="ladle-") as cache, environment({"LADLE_CACHE": cache}):
                for jobs in batches:
                    self._answer(jobs)

    def _batches(self) -> list[list[Job]]:
        jobs = [self._waiting.get()]
        while not self._waiting.empty() and sum(len(job.inputs) for job in jobs) < MOST_INPUTS:
            jobs.append(self._waiting.get())
        alike = defaultdict[object, list[Job]](list)
        for number, job in enumerate(jobs):
            if job.answer.set_running_or_notify_cancel():
                alike[job.verb if job.verb.shares_batches else number].append(job)
        return list(alike.values())

    def _answer(self, jobs: list[Job]) -> None:
        try:
            answers = self._together(jobs) if len(jobs) > 1 else [list(jobs[0].verb.rows(self.model, jobs[0].inputs))]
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
        for row in jobs[0].verb.rows(self.model, index):
            place, name = owners[int(row["input"])]
            answers[place].append(row | {"input": name})
        return answers
