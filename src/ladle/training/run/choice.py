"""Pick one of a general recipe's candidates, by a trial on a sample of the items that are not tested."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from ladle.config.compose import UNBEATABLE, Candidate
from ladle.config.overrides import Config
from ladle.console import log, muted
from ladle.core.supervised.head_solver import ngram_matrix
from ladle.data import SKIPPED, Array, Classes, Dataset, Spec
from ladle.errors import LadleError, Unavailable
from ladle.evaluation.linear import linear_view
from ladle.evaluation.probe import Matrix, standardised
from ladle.inference.features import cached_features
from ladle.nets.encoders import Encoder, option_of
from ladle.nets.ngrams import TfidfHead
from ladle.report.summary import choice_words
from ladle.tasks import find_task
from ladle.training.run.setup.job import Job


def choose(candidates: Sequence[Candidate], source: object, trust_code: bool) -> Job:
    """The job of the first candidate that can be had, unless a later one beats it by more than chance would."""
    waiting = iter(candidates)
    first, job = _first_available(waiting, source, trust_code)
    if first.head_start >= UNBEATABLE:  # The others are only fallbacks.
        return job
    data, sample = job.data.dataset, job.data.trial_sample
    rows = sample[data.splits[sample] != "test"]  # The folds of a cross-validation share one sample.
    margin = 0.5 / math.sqrt(len(rows))  # The largest standard error that a share can have.

    leader, scores = first, dict[str, float]()
    for rival in waiting:
        try:
            if not scores:
                scores[first.name] = _score(job, first.config, rows)
            to_beat = scores[leader.name] + leader.head_start + margin - rival.head_start
            if to_beat >= 1:
                break
            scores[rival.name] = _score(job, rival.config, rows)
        except LadleError as error:
            log.warning(f"Going on without {rival.name}. {error}")
            continue
        if scores[rival.name] > to_beat:
            leader = rival

    choice = {"picked": leader.name, "items": len(rows), "scores": scores}
    log.info(choice_words(choice))
    if leader is not first:  # With the same splits, or items of the trial could end up in the test.
        is_left_out = (data.splits == SKIPPED) & np.isin(data.index.splits, ("val", "test"))  # They are counted anew.
        splits = np.where(is_left_out | bool(data.index.times), data.index.splits, data.splits)
        index = replace(data.index, splits=splits.tolist())
        job = Job.build(leader.config, index, trust_code=trust_code)
    return replace(job, choice=choice)


def _first_available(waiting: Iterator[Candidate], source: object, trust_code: bool) -> tuple[Candidate, Job]:
    failure = None
    for candidate in waiting:
        if failure:
            log.warning(f"Going on with {candidate.name}. {failure}")
        try:
            return candidate, Job.build(candidate.config, source, trust_code=trust_code)
        except Unavailable as error:
            failure = error
    assert failure is not None
    raise failure


def _score(job: Job, config: Config, rows: Array) -> float:
    is_pretrained = option_of(config["net"]) in ("hub", "timm")
    matrices = _frozen_features(job, config, rows) if is_pretrained else [_plain_features(job.data.dataset, rows)]
    return job.module.probe_score(matrices, rows)


def _plain_features(data: Dataset, rows: Array) -> Matrix:
    """A net from scratch has no features yet, so those of the baseline stand in for it."""
    from scipy.sparse import csr_array, issparse

    view = linear_view(data)
    features = view.transformer.fit_transform(view.features(rows)).astype(np.float32)
    return csr_array(features) if issparse(features) else standardised(torch.from_numpy(features))[0]


def _frozen_features(job: Job, config: Config, rows: Array) -> list[Matrix]:
    """Only the sample is decoded for it. They stay in the cache, for the run itself."""
    task, index, sample = find_task(config["task"]), job.data.dataset.index, job.data.trial_sample
    with muted():
        settings = {key: value for key, value in config["data"].items() if key != "path"}
        codec = task.data(index, net=config["net"], **settings).infer_codec(index)
        data = Dataset.unchecked(index.only(np.isin(np.arange(len(index)), sample)), Spec(codec, Classes()))
        data = replace(data, splits=np.where(np.isin(sample, rows), "train", "")).fitted()
    net = task.model.build_net(Spec(data.codec, job.data.spec.target), config["net"] | {"frozen": True})
    encoder, places = net.get_submodule("encoder"), np.searchsorted(sample, rows)
    assert isinstance(encoder, Encoder)
    features = cached_features(data, np.arange(len(sample)), encoder, torch.device(job.trainer.device_type))
    dense = standardised(torch.from_numpy(features.of(places)))[0]
    if not encoder.with_ngrams:
        return [dense]
    (ngrams := TfidfHead(outputs=1)).fit(data.chunks(places))
    return [dense, ngram_matrix(ngrams, data, places)]
