"""Turn codes into items."""

import os
from collections.abc import Iterable, Iterator

import numpy as np

from ladle.data import Array
from ladle.data.sources import arrays
from ladle.data.store.parallel import slices
from ladle.errors import LadleError, listed, unknown
from ladle.files import existing
from ladle.runtime.predictor import Predictor
from ladle.settings import Count, Whole, check


def noise(count: int, size: int, seed: int, chunk: int) -> Iterator[Array]:
    """Standard normal codes. They are one stream, so neither the count nor the chunks change any of them."""
    random = np.random.default_rng(seed)
    for start in range(0, count, chunk):
        yield random.standard_normal((min(chunk, count - start), size), np.float32)


class GenerativePredictor(Predictor):
    def sample(self, n: int, label: str | int | None = None, seed: int = 0) -> Array:
        """New items: images as uint8 N x H x W x C, sounds as N x samples. Without a label, classes take turns."""
        return np.concatenate(list(self.require_verb("sample").samples(n, label, seed)))

    def decode(self, codes: object, label: str | int | None = None) -> Array:
        """The items for N codes, given as an array or as the file that `ladle embed` writes."""
        return np.concatenate(list(self.require_verb("decode").decoded(self.read_codes(codes), label)))

    def samples(self, n: int, label: str | int | None, seed: int) -> Iterator[Array]:
        n, seed = check("n", n, Count), check("seed", seed, Whole)
        codes = noise(n, self.engine.sizes.code_size, seed, self.engine.size)
        return map(self.spec.output.as_items, self._generate(codes, self._targets(label)))

    def decoded(self, codes: Array, label: str | int | None) -> Iterator[Array]:
        chunks = (codes[part] for part in slices(len(codes), self.engine.size))
        return map(self.spec.output.as_items, self._generate(chunks, self._targets(label)))

    def read_codes(self, source: object) -> Array:
        if isinstance(source, str | os.PathLike):
            source = arrays.pick_input(arrays.read_arrays(existing(source)), str(source))
        codes, size = np.atleast_2d(arrays.as_array(source)), self.engine.sizes.code_size
        if codes.dtype.kind not in "iuf" or codes.shape[1:] != (size,) or not len(codes):
            raise LadleError(f"This model's codes are N x {size} numbers, and these have shape {codes.shape}.")
        if len(bad := np.flatnonzero(~np.isfinite(codes).all(axis=1))):
            raise LadleError(f"The codes hold NaN or infinity, in rows {listed(bad)}.")
        return codes.astype(np.float32)

    def _targets(self, label: str | int | None) -> Array:
        classes = self.engine.sizes.conditions
        if label is None:
            return np.arange(max(1, len(classes)))
        if not classes:
            raise LadleError("This model was trained without labels, so it cannot be asked for one.")
        if str(label) not in classes:
            raise unknown("label", label, classes)
        return np.array([classes.index(str(label))])

    def _generate(self, chunks: Iterable[Array], targets: Array) -> Iterator[Array]:
        """`targets` are gone through again and again."""
        done, size = 0, self.engine.size
        for codes in chunks:
            # A short chunk is filled up, since matrix routines round differently for different numbers of rows.
            full = np.pad(codes, ((0, size - len(codes)), (0, 0)))
            yield self.engine("decode", full, targets[(done + np.arange(size)) % len(targets)])[: len(codes)]
            done += len(codes)
