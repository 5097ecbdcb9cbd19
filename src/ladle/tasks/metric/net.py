"""An encoder with a head that gives embeddings of length 1."""

import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data import Classes, Spec
from ladle.errors import LadleError
from ladle.nets import Net
from ladle.nets.encoders import Encoder
from ladle.settings import Count, Section, check, defaults


class MetricNet(Net):
    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        rest = {**defaults("task/metric")["net"], **section}
        self.embedding_size: int = check("net.embedding_size", rest.pop("embedding_size"), Count)
        self.encoder = Encoder(Spec(spec.codec, Classes()), rest)  # The saved model has no classes either.
        if self.encoder.with_ngrams:
            raise LadleError("net.ngrams is for the classifier and the regressor.")
        size = self.embedding_size
        self.project = nn.Sequential(nn.Linear(self.encoder.features, size, bias=False), nn.BatchNorm1d(size))
        self.section = {**self.encoder.architecture(), "embedding_size": size}

    def from_features(self, features: Tensor) -> Tensor:
        return F.normalize(self.project(features).float())

    def embed(self, batch: Tensor) -> Tensor:
        return self.from_features(self.encoder.pooled(batch))

    forward = embed
