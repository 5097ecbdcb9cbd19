"""Show items to a linear model as plain rows of numbers."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.data import Array
from ladle.data.codecs.inputs import InputsCodec
from ladle.tensors import Dataset, to_array

if TYPE_CHECKING:
    from sklearn.base import TransformerMixin

MOST_VALUES = 3 * 32 * 32
POOLED_FRAMES = 8
MOST_ITEMS = 10_000  # To fit on, and to choose the regularisation on.


def flatten(batch: Tensor) -> Tensor:
    """An image of more than `MOST_VALUES` values is averaged down to about that many."""
    shrink = math.sqrt(MOST_VALUES / batch[0].numel())
    if batch.ndim == 4 and shrink < 1:
        rows, columns = (max(1, round(side * shrink)) for side in batch.shape[2:])
        batch = F.adaptive_avg_pool2d(batch, (rows, columns))
    return batch.reshape(len(batch), -1)


def _pool_frames(batch: Tensor) -> Tensor:
    """The part of a sound that is not silence, averaged into a few frames whatever its length."""
    ends = (batch.amax(dim=(1, 2)).gt(0) * torch.arange(1, batch.shape[3] + 1)).amax(dim=1).clamp(min=1)
    pooled = [F.adaptive_avg_pool1d(item[..., :end], POOLED_FRAMES) for item, end in zip(batch, ends, strict=True)]
    return torch.stack(pooled).flatten(1)


class LinearView(NamedTuple):
    """How a linear model sees the items of a data set."""

    name: str
    features: Callable[[Array], Array]  # Of some rows.
    transformer: "TransformerMixin"  # To be fitted on those features.
    strengths: Sequence[float]  # The values of C to try in logistic regression.
    penalties: Sequence[float]  # The values of alpha to try in ridge regression.


def linear_view(data: Dataset) -> LinearView:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import FeatureUnion, make_pipeline
    from sklearn.preprocessing import FunctionTransformer, StandardScaler

    data = data.plain
    if isinstance(data.codec, InputsCodec):  # The features of all inputs stand side by side.
        views, row = [linear_view(data.of_input(name)) for name in data.spec.inputs], data.sample("train", 1)
        parts = [
            (str(at), make_pipeline(FunctionTransformer(one.features), one.transformer)) for at, one in enumerate(views)
        ]
        # Each input counts alike, however many numbers it has.
        weights = {str(at): np.size(one.features(row)) ** -0.5 for at, one in enumerate(views)}
        joined = FeatureUnion(parts, transformer_weights=weights)
        return LinearView("linear", np.asarray, joined, (0.1, 1.0, 10.0, 100.0), (0.1, 1.0, 10.0, 100.0))

    def of_rows(convert: Callable[[Tensor], Array | Tensor]) -> Callable[[Array], Array]:
        return lambda rows: np.concatenate([convert(chunk) for chunk in data.chunks(rows)])

    if data.codec.layout == "tokens":
        ngrams = TfidfVectorizer(analyzer="char", ngram_range=(1, 3), sublinear_tf=True, max_features=200_000)
        return LinearView(
            "tfidf",
            of_rows(partial(to_array, data.codec)),
            ngrams,
            (1.0, 3.0, 10.0, 30.0, 100.0),
            (0.3, 1.0, 3.0, 10.0),
        )
    reduce = _pool_frames if data.codec.modality == "sound" else flatten
    return LinearView("linear", of_rows(reduce), StandardScaler(), (1e-3, 1e-2, 1e-1, 1.0), (1.0, 1e2, 1e3, 1e4, 1e5))
