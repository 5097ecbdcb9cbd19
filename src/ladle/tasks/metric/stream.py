"""Batches of P identities with K items each."""

import numpy as np

from ladle.data import Array, Stream, by_class


class IdentityStream(Stream):
    """The identities of a batch all differ, and a rank or a micro-batch always gets whole ones.

    They are drawn by the square root of their item count: uniformly would overfit the rare ones, and by count
    would neglect them. An identity with fewer than K items repeats some.
    """

    def __init__(self, rows: Array, batch_size: int, seed: int, targets: Array, each: int) -> None:
        super().__init__(rows, batch_size, seed)
        self.members, self.unit = by_class(rows, targets), each
        self.batch_size = each * min(batch_size // each, len(self.members))
        self.steps_per_epoch = -(-len(rows) // self.batch_size)
        self.sizes = np.array([len(own) for own in self.members])
        self.starts, self.targets = self.sizes.cumsum() - self.sizes, targets
        self._epoch, self._shuffled = -1, rows

    def __call__(self, step: int) -> Array:
        if (epoch := step // self.steps_per_epoch) != self._epoch:
            order = self.order(np.random.default_rng([self.seed, epoch]))
            self._epoch, self._shuffled = epoch, order[np.argsort(self.targets[order], kind="stable")]
        random, chances = np.random.default_rng([self.seed, epoch, step + 1]), np.sqrt(self.sizes)
        chosen = random.choice(len(chances), self.batch_size // self.unit, replace=False, p=chances / chances.sum())
        sizes = self.sizes[chosen, None]
        return self._shuffled[
            self.starts[chosen, None] + (random.integers(sizes) + np.arange(self.unit)) % sizes
        ].ravel()
