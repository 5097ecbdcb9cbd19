"""Settle `net=auto`: look at the data, race the recipe's candidates, and build the job of the winner."""

import copy
from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from ladle.config.candidates import FIXED, Candidate, Profile, candidates_of, nets_among, takes_several
from ladle.config.changes import with_absolute_paths
from ladle.config.overrides import Config
from ladle.config.request import Request
from ladle.console import log, muted
from ladle.data import SKIPPED, Index, Reading
from ladle.data.codecs.registry import codec_class
from ladle.data.codecs.series import SeriesCodec, looks_like_series
from ladle.data.items import TableRow
from ladle.data.sources import located
from ladle.data.sources.settings import SourceSettings
from ladle.errors import LadleError, Unavailable, listed
from ladle.files import Json
from ladle.learners.baseline import baseline_of, suits_trees
from ladle.runs.budget import UNLIMITED, Budget, seconds_in
from ladle.runs.job import Job
from ladle.runs.selection.race import BLEND, Standings, race
from ladle.runs.selection.trials import trains_by_descent
from ladle.settings import build

MOST_ENLARGED = 10_000
LEAST_TESTED, FOLDS = 30, 5  # Data that would leave fewer items for the test is scored in so many folds.


def candidates_for(request: Request, source: object, several: bool = True) -> tuple[list[Candidate], object]:
    """Return the configs that may run, and the data as far as it has been opened to find them.

    Without `several`, a table gives one input, even if the recipe could use more.
    """
    if not request.candidates:
        return [Candidate(request.name, with_absolute_paths(request.config))], source
    section, budget = request.config["data"], seconds_in(request.config) or 0
    if source is None and section["path"] is not None:
        source = located(str(section["path"]))
    if section["encoder"]:  # Its own columns say how a table is read, so that is left until it is loaded.
        return candidates_of(request, Profile("vectors", {"budget": budget})), source
    settings = build(SourceSettings, "data", {field.name: section[field.name] for field in fields(SourceSettings)})
    index = settings.open(source, section.get("folds"), Reading(takes_several=several and takes_several(request)))
    if not (section["input"] or request.choices.get("net")) and _is_mainly_small_images(index):
        log.info(
            "So many small images are better learnt from scratch, and alone. net=joint uses the other columns too."
        )
        return candidates_for(request, source, several=False)
    is_series = looks_like_series(index.items[0]) and request.choices.get("net", "rocket") in FIXED
    codec = SeriesCodec if is_series and "rocket" in nets_among(request).values() else codec_class(index)
    typical = codec.typical(index.sample(index.items))
    counts = {"items": len(index) - index.splits.count("test"), "classes": len(index.classes), "budget": budget}
    if section.get("classes") and codec.modality != "image":
        raise LadleError(f"data.classes is for photos, and this data is {codec.kind(typical)}. It needs labels.")
    kind = "photos of named classes" if section.get("classes") else codec.kind(typical)
    return candidates_of(request, Profile(kind, typical | counts)), index


def _is_mainly_small_images(index: Index) -> bool:
    """Say whether rows of several inputs have too many small images to enlarge them all for a frozen encoder."""
    if len(index) <= MOST_ENLARGED or not isinstance(first := index.items[0], TableRow):
        return False
    main = replace(index, items=index.sample(index.items), splits=[]).of_input(next(iter(first)))
    codec = codec_class(main)
    return codec.kind(codec.typical([item for item in main.items if item])) == "small images"


def select(
    candidates: Sequence[Candidate],
    source: object,
    trust_code: bool,
    budget: Budget = UNLIMITED,
    may_fold: bool = False,
) -> Job:
    """Return the job of the best candidate. With `may_fold`, data that is too little for a test gets `data.folds`."""
    job, rivals = _first_available(candidates, source, trust_code)
    has_race = len(rivals) > 1 and job.task.comparison is not None
    if may_fold and (has_race or job.config["data"].get("classes")) and _is_too_little_to_test(job):
        log.info(f"So few items leave no sound test, so each is scored out of fold, with data.folds={FOLDS}.")
        with muted():
            job = Job.build(_with_folds(job.config, FOLDS), job.data.dataset.index, None, trust_code)
    job.candidate = rivals[0]
    if not has_race or (data := job.data.for_selection()) is None:
        return job
    set_aside, job.data = len(job.data.dataset.rows("test")) - len(data.dataset.rows("test")), data
    if set_aside:
        log.info(f"{set_aside:,} items that would be tested are set aside, to compare the candidates on.")
    folds = job.config["data"].get("folds")
    entrants = [
        replace(one, config=_with_folds(_settled(one, job), folds))
        for one in rivals
        if one.config["net"].get("name") != "trees" or suits_trees(job.data.spec)
    ]
    standings = race(job, entrants, budget.share(1 / job.fits))
    leader = next(entry.name for entry in standings.entries if entry.name != BLEND)
    configs = {one.name: one.config for one in entrants}
    log.info(f"The best is {f'a blend of {listed(standings.shares)}' if standings.shares else leader}.")
    if (
        config := _blended(configs, standings.shares) if standings.shares else configs[leader]
    ) != job.config or set_aside:
        job = _with_same_splits(job, config)
    job.candidate = next(one for one in rivals if one.name == leader)
    job.choice = _choice(standings) | {
        "leader": leader,
        "set_aside": set_aside,
        "is_baseline": job.candidate.is_baseline and not standings.shares,
    }
    return job


def _first_available(candidates: Sequence[Candidate], source: object, trust_code: bool) -> tuple[Job, list[Candidate]]:
    """Return the job of the first candidate that can be had, and that candidate with those that it has to beat."""
    failure, usable = None, [one for one in candidates if not one.is_baseline] or candidates
    for place, candidate in enumerate(usable):
        if failure:
            log.warning(f"Going on with {candidate.name}. {failure}")
        try:
            job = Job.build(copy.deepcopy(candidate.config), source, trust_code=trust_code)
        except Unavailable as error:
            failure = error
            continue
        if candidate.is_baseline:
            job.config = _settled(candidate, job)
            job.build_learners()
        baselines = [one for one in candidates if one not in usable]
        return job, [candidate, *(one for one in usable[place + 1 :] if not one.is_spare), *baselines]
    assert failure is not None
    raise failure


def _settled(candidate: Candidate, job: Job) -> Config:
    """Return a candidate's config. Which learner is the baseline depends on the data."""
    return baseline_of(candidate.config, job.data.spec)[1] if candidate.is_baseline else candidate.config


def _is_too_little_to_test(job: Job) -> bool:
    data = job.data.dataset
    can_fold = job.config["data"].get("folds", 0) is None and not any(data.index.splits) and not data.index.times
    if not can_fold or len(data.rows("test")) >= LEAST_TESTED or job.learner.settings.split_limits:
        return False
    # Each fold has to leave enough for the baseline's validation split.
    rows = np.flatnonzero(data.splits != SKIPPED)
    return job.data.has_validation and min(len(set(data.copies[rows].tolist())), data.independent(rows)) >= 4 * FOLDS


def _with_folds(config: Config, folds: object) -> Config:
    return config if folds is None else config | {"data": config["data"] | {"folds": folds}}


def _blended(configs: dict[str, Config], shares: dict[str, float]) -> Config:
    """Return the config of a plan whose members are blended. One that trains by gradient descent sets the rest."""
    members = {
        name.rpartition("/")[2]: {key: configs[name][key] for key in ("net", "optim")}
        | {"task": {key: value for key, value in configs[name]["task"].items() if key not in ("name", "monitor")}}
        | {"share": share}
        for name, share in shares.items()
    }
    return max((configs[name] for name in shares), key=trains_by_descent) | {"members": members}


def _with_same_splits(job: Job, config: Config) -> Job:
    """Return the job of another config. With other splits, items of the race could end up in its test."""
    data = job.data.dataset
    is_left_out = (data.splits == SKIPPED) & np.isin(data.index.splits, ("val", "test"))  # They are counted anew.
    splits = np.where(is_left_out | bool(data.index.times), data.index.splits, data.splits)
    with muted():
        return Job.build(copy.deepcopy(config), replace(data.index, splits=splits.tolist()), None, job.trust_code)


def _choice(standings: Standings) -> Json:
    winner = standings.entries[0]
    rows = [
        {
            "name": one.name,
            "score": one.verdict.score,
            "items": one.items,
            "fit_seconds": round(one.fit_seconds, 2),
            "predict_milliseconds": round(1000 * one.predict_seconds, 4),
        }
        for one in standings.entries
    ]
    return {
        "picked": winner.name,
        "items": winner.items,
        "monitor": winner.verdict.monitor,
        "scores": {one.name: one.verdict.score for one in standings.entries},
        "blend": standings.shares,
        "leaderboard": rows,
    }
