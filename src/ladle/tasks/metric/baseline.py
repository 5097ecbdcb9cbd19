"""What an embedding is set beside: eigenfaces, TF-IDF, or any other way of embedding."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.evaluation.pca import Pca
from ladle.inference import Scores
from ladle.tasks.metric.verification.scores import best_threshold, similarities, verification_scores
from ladle.tasks.metric.verification.trial import Trial
from ladle.tensors import Dataset, to_array

COMPONENTS = (16, 32, 64, 128, 256)
MOST_TEXTS = 10_000
THUMBNAIL_SIDE = 24


def auc(trial: Trial, embeddings: Tensor) -> float:
    return verification_scores(similarities(embeddings, trial.pairs), trial.pairs, None)["roc_auc"]


def scores_of(embed: Callable[[Tensor], Tensor], val: Trial, test: Trial) -> Scores:
    return scores_at_best(val, val.apply(embed), test, test.apply(embed))


def scores_at_best(val: Trial, on_val: Tensor, test: Trial, on_test: Tensor) -> Scores:
    threshold = best_threshold(similarities(F.normalize(on_val), val.pairs), val.pairs.same)
    return test.scores(F.normalize(on_test), threshold)


def baseline(val: Trial | None, test: Trial) -> Scores:
    if val is None:  # There is nothing to fit on. Its threshold is the best for the test, which flatters it.
        return {"name": "pixels", **test.scores(test.embed(_pixels))}
    val, test = (replace(trial, data=trial.data.plain) for trial in (val, test))
    if val.data.codec.layout == "tokens":
        return {"name": "tfidf", **scores_of(_latent_semantics(val.data), val, test)}
    return {"name": "eigenfaces", **scores_of(_eigenfaces(val), val, test)}


def _latent_semantics(data: Dataset) -> Callable[[Tensor], Tensor]:
    """TF-IDF, along its principal directions."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.utils.extmath import randomized_svd

    ngrams = TfidfVectorizer(analyzer="char", ngram_range=(1, 3), sublinear_tf=True, max_features=200_000)
    train = ngrams.fit_transform(to_array(data.codec, data.examples(MOST_TEXTS)))
    directions = randomized_svd(train, max(COMPONENTS), n_iter=2, random_state=0)[2].T
    return lambda batch: torch.from_numpy(ngrams.transform(to_array(data.codec, batch)) @ directions)


def _eigenfaces(val: Trial) -> Callable[[Tensor], Tensor]:
    """Whitened PCA, with the number of components that does best on validation pairs."""
    pca = Pca.fit(val.data, max(COMPONENTS))

    def whitened(count: int, batch: Tensor) -> Tensor:
        return (pca.encode(batch) / pca.spread)[:, :count]

    return max((partial(whitened, count) for count in COMPONENTS), key=lambda embed: auc(val, val.embed(embed)))


def _pixels(batch: Tensor) -> Tensor:
    thumbnails = F.adaptive_avg_pool2d(batch, THUMBNAIL_SIDE).flatten(1)
    return thumbnails - thumbnails.mean(dim=1, keepdim=True)
