"""Give each item of a data set the subject that it is trained and scored on."""

from dataclasses import replace
from functools import partial

import torch

from ladle.data import Array, Codec, Index, chunk_size
from ladle.inference import Chunker
from ladle.inference.engine import TorchEngine
from ladle.inference.model import identity_of
from ladle.nets.encoders import Encoder
from ladle.nets.encoders.onnx import OnnxEncoder
from ladle.tasks.metric.identification.embedding_cache import embed_cached
from ladle.tasks.metric.identification.subjects import pick, subjects_of


def with_subjects(index: Index, encoder: Encoder | None, codec: Codec, by_label: bool) -> tuple[Index, Array | None]:
    """The index with a subject for each item, and their features. Only a pretrained embedding can tell who is who."""
    apply = Chunker(torch.device("cpu"), chunk_size(codec))
    if encoder is None or not isinstance(encoder.body, OnnxEncoder):
        found = embed_cached(index, codec, TorchEngine({"embed": lambda x: x.new_zeros(len(x), 1)}, codec, apply))
        return replace(index, subjects=subjects_of(index, found, *pick(found, [""] * len(index), -1))), None
    name = partial(identity_of, encoder.architecture(), encoder)
    found = embed_cached(index, codec, TorchEngine({"embed": encoder.pooled}, codec, apply, name))
    labels = index.labels if by_label else [""] * len(index)
    picked, agrees = pick(found, labels, encoder.body.preprocessing.threshold or -1)
    return replace(index, subjects=subjects_of(index, found, picked, agrees)), found.results[picked]
