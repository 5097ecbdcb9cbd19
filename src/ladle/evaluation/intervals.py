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
    score: Callable[[Array], float], count: int, draws: int = 200, least: float = 0.0, most: float = math.inf
) -> tuple[float, float]:
    """`score` takes the places of some of the items. The interval is centred on its value for all of them."""
    random, value = np.random.default_rng(0), score(np.arange(count))
    half = Z * float(np.std([score(random.integers(count, size=count)) for _ in range(draws)]))
    return max(least, value - half), min(most, value + half)


def named(score: str, ends: tuple[float, float]) -> Json:
    """As `results.json` has it."""
    return {"score": score, "low": float(ends[0]), "high": float(ends[1])}
