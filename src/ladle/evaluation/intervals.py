"""95% intervals. They allow for which items happened to be in the test, not for the seed of the training."""

import math
from collections.abc import Callable

import numpy as np

from ladle.data import Array
from ladle.files import Json

Z = 1.96


def wilson(share: float, count: float) -> tuple[float, float]:
    """Wilson's interval, which stays sound for few items and at 100%."""
    centre = share + Z**2 / (2 * count)
    half = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    return max(0, (centre - half) / (1 + Z**2 / count)), min(1, (centre + half) / (1 + Z**2 / count))


def by_bootstrap(
    score: Callable[[Array], float], clusters: Array, draws: int = 200, least: float = 0.0, most: float = math.inf
) -> tuple[float, float]:
    """Return an interval around the score of all items, from its spread when whole clusters are drawn again.

    `score` takes the places of some items, and `clusters` has a number for each item. See `Dataset.clusters`.
    """
    from scipy.special import stdtrit

    cluster_of, places = np.unique(clusters, return_inverse=True)[1], np.arange(len(clusters))
    if (count := cluster_of.max() + 1) < 2:
        cluster_of, count = places, len(places)
    random, value = np.random.default_rng(0), score(places)
    drawn = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(draws))
    spread = float(np.std([score(places.repeat(times[cluster_of])) for times in drawn]))
    half = spread * stdtrit(count - 1, 0.975) * math.sqrt(count / (count - 1)) if count > 1 else 0
    return max(least, value - half), min(most, value + half)


def named(score: str, ends: tuple[float, float]) -> Json:
    """As `results.json` has it."""
    return {"score": score, "low": float(ends[0]), "high": float(ends[1])}
