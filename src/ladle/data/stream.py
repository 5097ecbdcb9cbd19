"""Which items a step trains on. The answer depends on the seed and the step alone, so a run can start anywhere."""

import numpy as np

from ladle.data.items import Array


class Stream:
    """Each of `rows` once an epoch, in a new order. The last batch is filled up from the start of the epoch."""

    unit = 1  # Ranks and micro-batches must not cut through a run of this many items.

    def __init__(self, rows: Array, batch_size: int, seed: int) -> None:
        self.rows, self.seed = rows, seed
        self.batch_size = min(batch_size, len(rows))
        self.steps_per_epoch = -(-len(rows) // self.batch_size)
        self._epoch, self._batches = -1, rows

    def reshuffled(self, number: int) -> "Stream":
        """The same rows in another order for each number."""
        return Stream(self.rows, self.batch_size, int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0]))

    def order(self, random: np.random.Generator) -> Array:
        return random.permutation(self.rows)

    def __call__(self, step: int) -> Array:
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            order = self.order(np.random.default_rng([self.seed, epoch]))
            self._epoch, self._batches = epoch, np.resize(order, (self.steps_per_epoch, self.batch_size))
        return self._batches[place]

    def batch(self, step: int, rank: int, world_size: int) -> Array:
        """One rank's share of a step's rows."""
        return np.array_split(self(step).reshape(-1, self.unit), world_size)[rank].ravel()


def by_class(rows: Array, targets: Array) -> list[Array]:
    """The rows of each class that has any."""
    rows = rows[np.argsort(targets[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(targets[rows])) + 1)


class BalancedStream(Stream):
    """Every class equally often: items of rare classes are repeated, and those of common ones take turns."""

    def __init__(self, rows: Array, batch_size: int, seed: int, targets: Array) -> None:
        super().__init__(rows, batch_size, seed)
        self.classes = by_class(rows, targets)

    def order(self, random: np.random.Generator) -> Array:
        each = -(-len(self.rows) // len(self.classes))
        drawn = [np.resize(random.permutation(members), each) for members in self.classes]
        return random.permutation(np.concatenate(drawn))
