"""Which items a step trains on. The answer depends on the seed and the step alone, so a run can start anywhere."""

import copy
from itertools import pairwise

import numpy as np

from ladle.data.items import Array

LANE_ITEMS, LANES = (
    16,
    (8, 256),
)  # A lane gives so many items to a batch, as long as the lanes are within these numbers.
MIXED_BLOCKS, LEAST_WINDOW = 128, 4  # The lanes draw from so many blocks between them, and each from at least so many.
FORESEEN_ITEMS, LEAST_FORESIGHT = 4096, 16


class Stream:
    """Each of `rows` once an epoch, in a new order. The last batch is filled up from the start of the epoch."""

    foresight = 0  # The items of so many steps are worth fetching beforehand.
    unit = 1  # Ranks and micro-batches must not cut through a run of this many items.

    def __init__(self, rows: Array, batch_size: int, seed: int) -> None:
        self.rows, self.seed = rows, seed
        self.batch_size = min(batch_size, len(rows))
        self.steps_per_epoch = -(-len(rows) // self.batch_size)
        self._epochs: dict[int, Array] = {}  # These are the batches of the latest two.

    def reshuffled(self, number: int) -> "Stream":
        """The same rows in another order for each number."""
        return Stream(self.rows, self.batch_size, int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0]))

    def order(self, random: np.random.Generator) -> Array:
        return random.permutation(self.rows)

    def __call__(self, step: int) -> Array:
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch not in self._epochs:
            order = self.order(np.random.default_rng([self.seed, epoch]))
            self._epochs = {number: own for number, own in self._epochs.items() if abs(number - epoch) == 1}
            self._epochs[epoch] = np.resize(order, (self.steps_per_epoch, self.batch_size))
        return self._epochs[epoch][place]

    def batch(self, step: int, rank: int, world_size: int) -> Array:
        """One rank's share of a step's rows."""
        return np.array_split(self(step).reshape(-1, self.unit), world_size)[rank].ravel()


class ShardStream(Stream):
    """Each of `rows` once an epoch, in an order that needs only a few of their `blocks` at a time.

    The rows are sorted by their `places` among the ranks and cut into lanes, each of which fills its own part of every
    batch. So a rank's slice of a batch comes from its own shards, however many ranks there are. A lane goes through
    its blocks in a new order each epoch, and mixes the items of neighbouring ones.
    """

    def __init__(self, rows: Array, batch_size: int, seed: int, blocks: Array, places: Array) -> None:
        super().__init__(rows[order := np.argsort(places, kind="stable")], batch_size, seed)
        count = min(self.batch_size, int(np.clip(self.batch_size // LANE_ITEMS, *LANES)))
        self.blocks, self.columns = blocks[order], np.linspace(0, self.batch_size, count + 1).astype(int)
        self.window = max(LEAST_WINDOW, MIXED_BLOCKS // count)
        self.foresight = min(self.steps_per_epoch, max(LEAST_FORESIGHT, FORESEEN_ITEMS // self.batch_size))

    def reshuffled(self, number: int) -> Stream:
        other = copy.copy(self)
        other.seed, other._epochs = super().reshuffled(number).seed, {}
        return other

    def order(self, random: np.random.Generator) -> Array:
        lanes, edges = [], self.columns * len(self.rows) // self.batch_size
        for (start, stop), width in zip(pairwise(edges), np.diff(self.columns), strict=True):
            found, block_of = np.unique(self.blocks[start:stop], return_inverse=True)
            # It wraps round, so that the epoch's first and last steps are as mixed as the others.
            reach = min(self.window, len(found))
            times = (random.permutation(len(found))[block_of] + reach * random.random(stop - start)) % len(found)
            lanes.append(np.resize(self.rows[start:stop][times.argsort()], (self.steps_per_epoch, width)))
        return np.hstack(lanes).ravel()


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
