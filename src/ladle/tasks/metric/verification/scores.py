"""How well embeddings tell identities apart. Embeddings have length 1, so their product is their cosine."""

import numpy as np
from torch import Tensor

from ladle.data import Array
from ladle.inference import Scores
from ladle.tasks.metric.verification.calibration import LEAST_FALSE_ACCEPTS
from ladle.tasks.metric.verification.identities import Identities
from ladle.tasks.metric.verification.pairs import Pairs

FALSE_ACCEPT_RATES = (0.1, 0.01, 0.001)
MOST_QUERIES = 5000
MOST_SIMILARITIES = 2**23  # At a time.

MONITORS = {"roc_auc": 1, "accuracy": 1, "accuracy_10fold": 1, "recall_at_1": 1, "map": 1, "eer": -1}


def similarities(embeddings: Tensor, pairs: Pairs) -> Array:
    return (embeddings[pairs.a] * embeddings[pairs.b]).sum(dim=1).double().numpy()


def _accepted(similarity: Array, same: Array) -> tuple[Array, Array, Array]:
    """Every threshold that makes a difference, from the strictest, with the matches and non-matches it accepts."""
    values, place = np.unique(-similarity, return_inverse=True)
    edges = np.concatenate([[values[0] - 1e-3], (values[1:] + values[:-1]) / 2, [values[-1] + 1e-3]])
    true, false = (np.append(0, np.bincount(place[kind], minlength=len(values)).cumsum()) for kind in (same, ~same))
    return -edges, true, false


def best_threshold(similarity: Array, same: Array) -> float:
    """The most accurate one. It lies halfway between two pairs, and in the middle of any that tie."""
    thresholds, true, false = _accepted(similarity, same)
    best = np.flatnonzero(true - false == (true - false).max())
    return float(thresholds[best[len(best) // 2]])


def verification_scores(similarity: Array, pairs: Pairs, threshold: float | None) -> Scores:
    """Without a threshold, `accuracy` is at the best one for these very pairs, as suits validation."""
    same = pairs.same

    def accuracy(chosen: Array, at: float) -> float:
        return float(((similarity[chosen] >= at) == same[chosen]).mean())

    tenths = [pairs.fold == fold for fold in np.unique(pairs.fold)]
    by_fold = [accuracy(tenth, best_threshold(similarity[~tenth], same[~tenth])) for tenth in tenths]
    _, true, false = _accepted(similarity, same)
    tar, far = true / true[-1], false / false[-1]
    return {
        "accuracy": accuracy(same | ~same, best_threshold(similarity, same) if threshold is None else threshold),
        "accuracy_10fold": float(np.mean(by_fold)),
        "accuracy_10fold_std": float(np.std(by_fold)),
        "roc_auc": float(np.trapezoid(tar, far)),
        "eer": float(np.interp(1, tar + far, far)),
        **{
            f"tar_at_far_{rate}": float(tar[far <= rate].max())
            for rate in FALSE_ACCEPT_RATES
            if rate * false[-1] >= LEAST_FALSE_ACCEPTS
        },
        "pairs": len(same),
    }


def retrieval_scores(embeddings: Tensor, identities: Identities) -> Scores:
    """Each item that has a fair match is a query, and all items outside its own group are ranked."""
    queries = np.random.default_rng(0).permutation(np.flatnonzero(identities.matchable()))[:MOST_QUERIES]
    if not len(queries):
        return {}
    who, group, firsts, precisions = identities.who, identities.group, [], []
    for chunk in np.array_split(queries, -(-len(queries) * len(who) // MOST_SIMILARITIES)):
        for query, similarity in zip(chunk, (embeddings[chunk] @ embeddings.T).numpy(), strict=True):
            fair, same = group != group[query], who == who[query]
            matches, others = np.sort(similarity[fair & same])[::-1], np.sort(similarity[fair & ~same])
            # A tie goes against the match, or embeddings that are all alike would score by the order of the files.
            ahead, hits = len(others) - np.searchsorted(others, matches), np.arange(1, len(matches) + 1)
            firsts.append(ahead[0] == 0)
            precisions.append(np.mean(hits / (hits + ahead)))
    return {"recall_at_1": float(np.mean(firsts)), "map": float(np.mean(precisions))}
