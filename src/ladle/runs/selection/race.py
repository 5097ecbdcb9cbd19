"""Successive halving: every candidate gets a little data, and the better ones four times as much."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from ladle.config.candidates import Candidate
from ladle.console import log
from ladle.data import Array, Classes
from ladle.errors import LadleError, listed
from ladle.runs.budget import UNLIMITED, Budget
from ladle.runs.job import Job
from ladle.runs.selection.trials import Entry, Round, trains_by_descent

BEYOND_CHANCE = 2.0  # Standard errors.
LEAST_OF_A_CLASS, ENOUGH_ITEMS = 5, 9600
LEAST_SHARE_FOR_DESCENT = 1 / 16  # On less of the data, a net from scratch says little about what it can do on all.
AMPLE_SECONDS = 600  # A shorter budget cannot afford to start with that much.
BLEND = "blend"
BLEND_PARTS, MOST_BLENDED = 10, 3  # A blend's shares are tenths.
LEAST_BLEND_GAIN = 0.01  # A blend that lowers the loss by a smaller share is not worth its time.
RACE_SHARE, FINAL_SHARE = 0.4, 0.7  # The race and the winner may take these shares of what is left of a budget.


@dataclass(frozen=True)
class Standings:
    entries: list[Entry]  # Each candidate has its last. The winner is the first.
    shares: dict[str, float]  # These are of the blend, if that is the winner.


def race(job: Job, candidates: Sequence[Candidate], budget: Budget) -> Standings:
    """Return how the candidates have done. The job has the data, as the first of them reads it."""
    running, earlier, clock = list(candidates), list[Entry](), budget.share(RACE_SHARE)
    merit = partial(_merit, job)
    for sample in _samples(job, candidates, budget):
        current = Round(job, sample, any(trains_by_descent(one.config) for one in running))
        log.info(f"Trying {listed([one.name for one in running], 10)} on {len(current.rows):,} items.")
        entries = sorted(_attempts(current, running, clock, budget, is_first=not earlier), key=merit, reverse=True)
        blend, shares = _blend(current, entries, budget) if job.data.spec.codec.layout == "vector" else ([], {})
        tried = {entry.name for entry in entries}
        earlier = [*entries, *(entry for entry in earlier if entry.name not in tried)]
        running = _survivors(running, entries, shares, is_hurried=math.isinf(budget.left))
        next_seconds = 4 * sum(entry.fit_seconds for entry in entries if entry.name in {one.name for one in running})
        if [one.name for one in running] == [entries[0].name] or next_seconds > clock.left:
            break
    return Standings([*blend, *earlier], shares)


def _merit(job: Job, entry: Entry) -> tuple[float, float]:
    monitor, score, losses = entry.verdict
    return job.learner.monitors.get(monitor, 1) * score, -losses.mean().item()


def _samples(job: Job, candidates: Sequence[Candidate], budget: Budget) -> list[Array]:
    """Return the samples to race on. The first has a few items of most classes, and is not nearly all of the data."""
    (least, most), data, total = candidates[0].trial_items, job.data.dataset, len(job.data.pool)
    if any(trains_by_descent(one.config) for one in candidates) and budget.left > AMPLE_SECONDS:
        least = max(least, int(LEAST_SHARE_FOR_DESCENT * total))
    if isinstance(target := data.spec.target, Classes) and target.shares:
        least = max(least, int(LEAST_OF_A_CLASS / statistics.median_low(filter(None, target.shares))))
    *parts, whole = job.data.samples()
    samples = [one for one in parts if 1.5 * len(one) < total]
    if not samples or len(samples[-1]) < ENOUGH_ITEMS:  # Otherwise the rest would change little.
        samples.append(whole)
    samples = [one for one in samples if len(one) <= 1.5 * most] or samples[:1]
    return [one for one in samples if len(one) >= least] or samples[-1:]


def _attempts(
    current: Round, running: list[Candidate], clock: Budget, budget: Budget, is_first: bool
) -> Iterator[Entry]:
    """Try each candidate, the quick ones first. The first of those and the baseline have a turn whatever the time."""
    failures, in_turn = [], sorted(running, key=lambda one: trains_by_descent(one.config))
    first = next(one for one in in_turn if not one.is_baseline or len(running) == 1)
    turns = [(one, UNLIMITED if one is first or one.is_baseline or not is_first else clock) for one in in_turn]
    for outcome, (one, own_time) in zip(current.attempts(turns), turns, strict=True):
        if outcome is None:
            log.info(f"The budget leaves no time to try {one.name}.")
        elif isinstance(outcome, LadleError):
            failures.append(outcome)
            if len(failures) == len(running):
                raise outcome
            log.warning(f"Going on without {one.name}. {outcome}")
        elif own_time is UNLIMITED or outcome.final_seconds < FINAL_SHARE * budget.left:
            yield outcome
        else:
            log.info(f"{one.name} is too slow for the budget.")


def _is_ahead(entry: Entry, other: Entry) -> bool:
    """Say whether an entry's losses are lower than another's by more than chance, item by item."""
    gains = other.verdict.losses - entry.verdict.losses
    return len(gains) > 1 and bool(gains.mean() > BEYOND_CHANCE * gains.std() / math.sqrt(len(gains)))


def _survivors(
    running: list[Candidate], entries: list[Entry], blended: dict[str, float], is_hurried: bool
) -> list[Candidate]:
    """Return the better half, less any that is clearly beaten. The baseline and a blend's members take no places.

    Gradient descent takes many times as long as the other learners. In a hurry, it goes on only if it is clearly ahead.
    """

    def is_beaten(entry: Entry, rivals: list[Entry]) -> bool:
        return any(_is_ahead(other, entry) for other in entries[: entries.index(entry)] if other in rivals)

    baselines = [entry for entry in entries if any(one.is_baseline and one.name == entry.name for one in running)]
    slow = {one.name for one in running if is_hurried and trains_by_descent(one.config)}
    unbeaten = [one for one in entries if one not in baselines and not is_beaten(one, entries)]
    better = ([one for one in unbeaten if one.name not in slow] or unbeaten)[: max(2, len(entries) // 2)]
    kept = {*blended, *(one.name for one in better), *(one.name for one in baselines if not is_beaten(one, better))}
    return [one for one in running if one.name in kept]


def _blend(current: Round, entries: list[Entry], budget: Budget) -> tuple[list[Entry], dict[str, float]]:
    """Return the best mean of some entries' outputs with their shares, if it beats the leader by more than chance.

    It is built by greedy forward selection (Caruana et al., 2004).
    """

    def mean(parts: list[Entry]) -> Entry:
        outputs, members = torch.stack([one.outputs for one in parts]).mean(dim=0), {one.name: one for one in parts}
        seconds = np.sum([(one.fit_seconds, one.predict_seconds, one.final_seconds) for one in members.values()], 0)
        return Entry(BLEND, parts[0].items, outputs, current.judge(outputs), *seconds.tolist())

    leader = best = entries[0]
    parts, chosen = [leader], [leader]
    while len(parts) < BLEND_PARTS and len(entries) > 1:
        names = {one.name for one in parts}
        options = [(mean([*parts, one]), one) for one in entries if len(names | {one.name}) <= MOST_BLENDED]
        in_time = [option for option in options if option[0].final_seconds < FINAL_SHARE * budget.left]
        mixed, added = min(in_time or [(best, leader)], key=lambda option: option[0].verdict.losses.mean())
        parts = [*parts, added]
        if mixed.verdict.losses.mean() < best.verdict.losses.mean():
            best, chosen = mixed, parts
    is_worth_it = best.verdict.losses.mean() < (1 - LEAST_BLEND_GAIN) * leader.verdict.losses.mean()
    if not (is_worth_it and _is_ahead(best, leader)) or _merit(current.job, best) < _merit(current.job, leader):
        return [], {}
    return [best], {name: count / len(chosen) for name, count in Counter(one.name for one in chosen).most_common()}
