"""Pairs of items to judge as the same or different: how they are drawn, and dealt into folds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ladle.data import Array, by_class
from ladle.tasks.metric.verification.identities import Identities

FOLDS = 10
MOST_MATCHES = 3000
MOST_PER_IDENTITY = 64  # Items, from which an identity's matches are drawn.


@dataclass(frozen=True)
class Pairs:
    a: Array
    b: Array
    same: Array
    fold: Array

    @classmethod
    def dealt(cls, a: Array, b: Array, same: Array) -> Self:
        """With seeded folds, each of which gets its share of both kinds."""
        order = np.random.default_rng(0).permutation(len(same))
        fold = np.empty(len(same), np.int64)
        fold[order[np.argsort(same[order], kind="stable")]] = np.arange(len(same)) % FOLDS
        return cls(a, b, same, fold)

    def where(self, kept: Array) -> Self:
        return type(self)(self.a[kept], self.b[kept], self.same[kept], self.fold[kept])

    def among(self, rows: Array) -> Self:
        """With places in the sorted `rows`, in place of the rows themselves."""
        return type(self)(np.searchsorted(rows, self.a), np.searchsorted(rows, self.b), self.same, self.fold)


def draw_pairs(identities: Identities, seed: int) -> Pairs:
    """As many matches as non-matches, none twice, and spread so that a much photographed identity does not rule."""
    random, who = np.random.default_rng(seed), identities.who
    members = by_class(random.permutation(len(who)), who)
    each = -(-MOST_MATCHES // len(np.unique(who[identities.matchable()])))
    found = []
    for own in members:
        candidates = own[np.column_stack(np.triu_indices(min(len(own), MOST_PER_IDENTITY), 1))]
        fair = identities.group[candidates[:, 0]] != identities.group[candidates[:, 1]]
        found.append(random.permutation(candidates[fair])[:each])
    matches = random.permutation(np.concatenate(found))[:MOST_MATCHES]

    # An item from a match meets an item of any other identity. Some of these come twice, so draw plenty.
    anchors = random.choice(matches.ravel(), 8 * len(matches))
    others = (who[anchors] + random.integers(1, len(members), len(anchors))) % len(members)
    sizes = np.array([len(own) for own in members])
    partners = np.concatenate(members)[(sizes.cumsum() - sizes)[others] + random.integers(sizes[others])]
    strangers = np.sort(np.column_stack([anchors, partners]), axis=1)
    strangers = strangers[np.sort(np.unique(strangers, axis=0, return_index=True)[1])]

    count = min(len(matches), len(strangers))
    a, b = np.concatenate([matches[:count], strangers[:count]]).T
    return Pairs.dealt(a, b, np.repeat([True, False], count))
