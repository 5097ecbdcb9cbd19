"""Settle `net=auto`: look at the data, and try the recipe's candidates on a sample of the items that are not tested."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

import numpy as np
import torch

from ladle.config.candidates import Candidate, Profile, candidates_of, takes_several
from ladle.config.changes import with_absolute_paths
from ladle.config.overrides import Config
from ladle.config.request import Request
from ladle.console import log, muted
from ladle.data import SKIPPED, Array, Classes, Index, Reading, Spec
from ladle.data.codecs.registry import codec_class
from ladle.data.items import TableRow
from ladle.data.sources.settings import SourceSettings
from ladle.errors import LadleError, Unavailable
from ladle.evaluation.linear import linear_view
from ladle.evaluation.probe import Matrix, standardised
from ladle.files import existing
from ladle.inference.features import cached_features
from ladle.learners.linear import ngram_matrix
from ladle.nets.encoders import Encoder, option_of
from ladle.nets.ngrams import TfidfHead
from ladle.report.summary import choice_words
from ladle.runs.job import Job
from ladle.settings import build
from ladle.tensors import Dataset

MOST_ENLARGED = 10_000


def candidates_for(request: Request, source: object, several: bool = True) -> tuple[list[Candidate], object]:
    """Return the configs that may run, and the data as far as it has been opened to find them.

    Without `several`, a table gives one input, even if the recipe could use more.
    """
    if not request.candidates:
        return [Candidate(request.name, with_absolute_paths(request.config))], source
    section = request.config["data"]
    if source is None and section["path"] is not None:
        source = existing(str(section["path"]))
    if section["encoder"]:  # Its own columns say how a table is read, so that is left until it is loaded.
        return candidates_of(request, Profile("vectors", {})), source
    settings = build(SourceSettings, "data", {field.name: section[field.name] for field in fields(SourceSettings)})
    index = settings.open(source, section.get("folds"), Reading(takes_several=several and takes_several(request)))
    if not (section["input"] or request.choices.get("net")) and _is_mainly_small_images(index):
        log.info(
            "So many small images are better learnt from scratch, and alone. net=joint uses the other columns too."
        )
        return candidates_for(request, source, several=False)
    typical = (codec := codec_class(index)).typical(index.sample(index.items))
    counts = {"items": len(index) - index.splits.count("test"), "classes": len(index.classes)}
    return candidates_of(request, Profile(codec.kind(typical), typical | counts)), index


def _is_mainly_small_images(index: Index) -> bool:
    """Say whether rows of several inputs have too many small images to enlarge them all for a frozen encoder."""
    if len(index) <= MOST_ENLARGED or not isinstance(first := index.items[0], TableRow):
        return False
    main = replace(index, items=index.sample(index.items), splits=[]).of_input(next(iter(first)))
    codec = codec_class(main)
    return codec.kind(codec.typical([item for item in main.items if item])) == "small images"


def select(candidates: Sequence[Candidate], source: object, trust_code: bool) -> Job:
    """Return the job of the first candidate that can be had, unless a later one beats it by more than chance would."""
    waiting = iter(candidates)
    first, job = _first_available(waiting, source, trust_code)
    if not (rivals := [one for one in waiting if one.head_start >= 0]) or job.task.probe is None:
        return job
    log.info(f"The recipe's candidates for this data are {', '.join(one.name for one in (first, *rivals))}.")
    data, sample = job.data.dataset, job.data.trial_sample
    rows = sample[data.splits[sample] != "test"]  # The folds of a cross-validation share one sample.
    margin = 0.5 / math.sqrt(len(rows))  # This is the largest standard error that a share can have.

    leader, scores = first, dict[str, float]()
    for rival in rivals:
        try:
            if not scores:
                scores[first.name] = _score(job, job.config, rows)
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
    if leader is not first:  # It gets the same splits, or items of the trial could end up in the test.
        is_left_out = (data.splits == SKIPPED) & np.isin(data.index.splits, ("val", "test"))  # They are counted anew.
        splits = np.where(is_left_out | bool(data.index.times), data.index.splits, data.splits)
        job = Job.build(copy.deepcopy(leader.config), replace(data.index, splits=splits.tolist()), None, trust_code)
    job.choice = choice
    return job


def _first_available(waiting: Iterator[Candidate], source: object, trust_code: bool) -> tuple[Candidate, Job]:
    failure = None
    for candidate in waiting:
        if failure:
            log.warning(f"Going on with {candidate.name}. {failure}")
        try:
            return candidate, Job.build(copy.deepcopy(candidate.config), source, trust_code=trust_code)
        except Unavailable as error:
            failure = error
    assert failure is not None
    raise failure


def _score(job: Job, config: Config, rows: Array) -> float:
    is_pretrained = option_of(config["net"]) in ("hub", "timm")
    matrices = _frozen_features(job, config, rows) if is_pretrained else [_plain_features(job.data.dataset, rows)]
    assert job.task.probe is not None
    return job.task.probe(job.learner, matrices, rows)


def _plain_features(data: Dataset, rows: Array) -> Matrix:
    """A net from scratch has no features yet, so those of the baseline stand in for it."""
    from scipy.sparse import csr_array, issparse

    view = linear_view(data)
    features = view.transformer.fit_transform(view.features(rows)).astype(np.float32)
    return csr_array(features) if issparse(features) else standardised(torch.from_numpy(features))[0]


def _frozen_features(job: Job, config: Config, rows: Array) -> list[Matrix]:
    """Compute a candidate's features for the sample alone. They stay in the cache, for the run itself."""
    task, index, sample = job.task, job.data.dataset.index, job.data.trial_sample
    with muted():
        settings = {key: value for key, value in config["data"].items() if key != "path"}
        codec = task.data(index, net=config["net"], **settings).infer_codec(index)
        data = Dataset.unchecked(index.only(np.isin(np.arange(len(index)), sample)), Spec(codec, Classes()))
        data = replace(data, splits=np.where(np.isin(sample, rows), "train", "")).fitted()
    encoder, places = job.learner.net.get_submodule("encoder"), np.searchsorted(sample, rows)
    if config is not job.config or not encoder.frozen:
        net = task.model.build_net(Spec(data.codec, job.data.spec.target), config["net"] | {"frozen": True})
        encoder = net.get_submodule("encoder")
    assert isinstance(encoder, Encoder)
    features = cached_features(data, np.arange(len(sample)), encoder, torch.device(job.learner.settings.device_type))
    dense = standardised(torch.from_numpy(features.of(places)))[0]
    if not encoder.with_ngrams:
        return [dense]
    (ngrams := TfidfHead(outputs=1)).fit(data.chunks(places))
    return [dense, ngram_matrix(ngrams, data, places)]
