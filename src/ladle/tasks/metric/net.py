"""An encoder with a head that gives embeddings of length 1."""

from typing import Literal

import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data import Classes, Spec
from ladle.errors import LadleError
from ladle.nets import Net
from ladle.nets.encoders import Encoder
from ladle.nets.encoders.onnx import OnnxEncoder
from ladle.nets.encoders.onnx.preprocessing import Preprocessing
from ladle.settings import Count, Section, check, defaults


class MetricNet(Net):
    """With `embedding_size: auto` the projection starts as the identity. A saved model that has none says null."""

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        rest = {**defaults("task/metric")["net"], **section}
        asked = check("net.embedding_size", rest.pop("embedding_size"), Count | Literal["auto"] | None)
        self.encoder = Encoder(Spec(spec.codec, Classes()), rest)  # The saved model has no classes either.
        if self.encoder.with_ngrams:
            raise LadleError("net.ngrams is for the classifier and the regressor.")
        self.embedding_size: int = asked if isinstance(asked, int) else self.encoder.features
        self.is_projection_optional, self.project = asked == "auto", nn.Sequential()
        if asked is not None:
            linear = nn.Linear(self.encoder.features, self.embedding_size, bias=False)
            self.project.extend([linear, nn.BatchNorm1d(self.embedding_size)])
            if asked == "auto":
                nn.init.eye_(linear.weight)
        self.section = {**self.encoder.architecture(), "embedding_size": self.embedding_size if asked else None}

    @property
    def onnx_preprocessing(self) -> Preprocessing | None:
        """What a pretrained embedding says of itself."""
        return self.encoder.body.preprocessing if isinstance(self.encoder.body, OnnxEncoder) else None

    def from_features(self, features: Tensor) -> Tensor:
        return F.normalize(self.project(features).float())

    def embed(self, batch: Tensor) -> Tensor:
        return self.from_features(self.encoder.pooled(batch))

    forward = embed
