"""Fit a candidate on a sample of the items that are not tested, and see how it does on those that it has not seen."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ladle.config.candidates import FIXED, Candidate
from ladle.config.changes import RUNTIME_KEYS
from ladle.config.effects import is_among
from ladle.config.overrides import Config, flat
from ladle.console import muted
from ladle.core.data import TaskData
from ladle.core.devices import Devices
from ladle.core.task import Verdict
from ladle.data import Array, Index, Spec
from ladle.data.readers import readers
from ladle.distributed import sharing
from ladle.distributed.team import RankLost
from ladle.errors import LadleError
from ladle.files import digest
from ladle.learners import seconds_per_item
from ladle.runs.budget import Budget
from ladle.runs.job import Job
from ladle.tensors import Dataset

FOLDS = 4
# Folds are fitted until so many items have been held out. Gradient descent takes long, so it gets fewer.
HELD_OUT, HELD_OUT_BY_DESCENT = 1700, 560


@dataclass(frozen=True, eq=False)
class Entry:
    """An entry is a line of the leaderboard."""

    name: str
    items: int
    outputs: Tensor
    verdict: Verdict
    fit_seconds: float
    predict_seconds: float  # For one item.
    final_seconds: float  # It is an estimate of what all of the data would take, apart from any gradient steps.


class Trial(NamedTuple):
    outputs: Tensor
    fit_seconds: float
    predict_seconds: float


def _is_pretrained(config: Config) -> bool:
    return bool(config["net"].get("frozen")) or config["net"].get("name") in ("joint", "onnx")


def trains_by_descent(config: Config) -> bool:
    return config["optim"]["name"] not in ("lbfgs", "none")


@dataclass
class Round:
    """A round of the race gives all candidates the same sample of a job's data, and the same folds."""

    job: Job
    sample: Array  # It may have rows that the job tests, if that is a fold: all folds share their features.
    has_descent: bool

    @cached_property
    def rows(self) -> Array:
        return self.sample[self.job.data.dataset.splits[self.sample] != "test"]

    @cached_property
    def folds(self) -> Array:
        return self.job.data.held_out(self.rows, FOLDS, HELD_OUT_BY_DESCENT if self.has_descent else HELD_OUT)

    @cached_property
    def index(self) -> Index:
        whole = self.job.data.dataset.index
        return whole.only(np.isin(np.arange(len(whole)), self.sample))

    def judge(self, outputs: Tensor) -> Verdict:
        assert self.job.task.comparison is not None
        with muted():
            return self.job.task.comparison.judge(self.job.learner, outputs, self.rows[self.folds >= 0])

    def attempt(self, candidate: Candidate) -> Entry:
        return self.entry_of(candidate, self._trial(candidate.config))

    def attempts(self, turns: Sequence[tuple[Candidate, Budget]]) -> Iterator[Entry | LadleError | None]:
        """Yield each candidate's entry or its error, or None if its time was over before it began.

        A pretrained encoder's features are nearly all of its trial, so all ranks share those. Other candidates each
        go to one rank. A race that was stopped keeps its finished trials.
        """
        for is_pretrained, some in groupby(turns, lambda turn: _is_pretrained(turn[0].config)):
            own, data = list(some), self.job.data.dataset
            configs = [[pair for pair in flat(one.config) if not is_among(pair[0], RUNTIME_KEYS)] for one, _ in own]
            key = digest(f"{configs} {data.fingerprint} {digest(self.rows.tobytes() + self.folds.tobytes())}")
            light = replace(self, job=replace(self.job, data=self.job.data.for_other_ranks(), learners={}))
            work = partial(Round._trials, light if sharing.available() > 1 else self, own)
            ranks = partial(list, [0]) if is_pretrained else partial(readers, data.index.items)
            for trial, (one, _) in zip(sharing.shared(work, range(len(own)), key=key, ranks=ranks), own, strict=True):
                yield self.entry_of(one, trial) if isinstance(trial, Trial) else trial

    def _trials(
        self, turns: Sequence[tuple[Candidate, Budget]], places: Sequence[int]
    ) -> Iterator[Trial | LadleError | None]:
        for candidate, clock in map(turns.__getitem__, places):
            try:
                yield self._trial(candidate.config) if clock.left > 0 else None
            except RankLost:
                raise
            except LadleError as error:
                yield error

    def _trial(self, config: Config) -> Trial:
        assert self.job.task.comparison is not None
        start = time.monotonic()
        with muted():
            data = self._data_for(config)
            task = {key: "auto" if key == "monitor" else value for key, value in config["task"].items()}
            outputs, net = self.job.task.comparison.cross_validate(config | {"task": task}, data, self.folds)
        seconds = time.monotonic() - start
        if not outputs.isfinite().all():
            raise LadleError("Its training has diverged.")
        device = torch.device(Devices.of(self.job.config["trainer"]).device_type)
        return Trial(outputs.detach(), seconds, seconds_per_item(net, data.dataset, device))

    def entry_of(self, candidate: Candidate, trial: Trial) -> Entry:
        outputs, seconds, each = trial
        final = each * len(self.job.data.dataset.index)
        if candidate.config["net"].get("name") in FIXED:  # A trial's folds take about as long as tuning and one bag.
            final += candidate.config["net"].get("bags", 1) * seconds * len(self.job.data.pool) / len(self.rows)
        return Entry(candidate.name, len(self.rows), outputs, self.judge(outputs), seconds, each, final)

    def _data_for(self, config: Config) -> TaskData:
        """Return the sample as a candidate reads it."""
        source, usual = self.job.data, self.job.config["data"]
        settings = {key: value for key, value in config["data"].items() if value != usual.get(key)}
        data = source.with_dataset(source.dataset, net=config["net"], **settings)
        sample = Dataset.unchecked(self.index, Spec(data.infer_codec(source.dataset.index), source.spec.target))
        data.dataset = replace(
            sample, splits=np.where(np.isin(self.sample, self.rows), "train", "test")
        ).with_fitted_codec()
        data.trial_order = np.searchsorted(self.sample, source.trial_order[: len(self.sample)])
        return data
