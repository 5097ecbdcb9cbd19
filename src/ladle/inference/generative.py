"""What the models that turn codes into items share."""

import os
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array
from ladle.data.sources import arrays
from ladle.errors import LadleError, listed, unknown
from ladle.files import existing
from ladle.inference.model import Model
from ladle.nets import GenerativeNet
from ladle.settings import Count, Whole, check
from ladle.tensors import Dataset, to_array


def noise(count: int, size: int, seed: int, chunk: int) -> Iterator[Tensor]:
    """Standard normal codes. They are one stream, so neither the count nor the chunks change any of them."""
    random = np.random.default_rng(seed)
    for start in range(0, count, chunk):
        yield torch.from_numpy(random.standard_normal((min(chunk, count - start), size), np.float32))


class GenerativeModel(Model):
    net: GenerativeNet

    def sample(self, n: int, label: str | int | None = None, seed: int = 0) -> Array:
        """New items: images as uint8 N x H x W x C, sounds as N x samples. Without a label, classes take turns."""
        return np.concatenate(list(self.require_verb("sample").samples(n, label, seed)))

    def decode(self, codes: object, label: str | int | None = None) -> Array:
        """The items for N codes, given as an array or as the file that `ladle embed` writes."""
        return np.concatenate(list(self.require_verb("decode").decoded(self.read_codes(codes), label)))

    def samples(self, n: int, label: str | int | None, seed: int) -> Iterator[Array]:
        n, seed = check("n", n, Count), check("seed", seed, Whole)
        codes = noise(n, self.net.code_size, seed, self.pass_size)
        return map(partial(to_array, self.spec.output), self._generate(codes, self._targets(label)))

    def decoded(self, codes: Tensor, label: str | int | None) -> Iterator[Array]:
        chunks = codes.split(self.pass_size)
        return map(partial(to_array, self.spec.output), self._generate(chunks, self._targets(label)))

    def read_codes(self, source: object) -> Tensor:
        if isinstance(source, str | os.PathLike):
            source = arrays.pick_input(arrays.read_arrays(existing(source)), str(source))
        codes, size = np.atleast_2d(arrays.as_array(source)), self.net.code_size
        if codes.dtype.kind not in "iuf" or codes.shape[1:] != (size,) or not len(codes):
            raise LadleError(f"This model's codes are N x {size} numbers, and these have shape {codes.shape}.")
        if len(bad := np.flatnonzero(~np.isfinite(codes).all(axis=1))):
            raise LadleError(f"The codes hold NaN or infinity, in rows {listed(bad)}.")
        return torch.tensor(codes, dtype=torch.float32)

    def sample_like(self, data: Dataset, split: str, count: int) -> Iterator[Tensor]:
        """Samples whose classes come as often as in a split."""
        targets = data.targets[data.sample(split, count)]
        codes = noise(count, self.net.code_size, 0, self.pass_size)
        return self._generate(codes, targets[targets >= 0] if (targets >= 0).any() else self._targets(None))

    def _targets(self, label: str | int | None) -> Array:
        classes = self.net.conditions
        if label is None:
            return np.arange(max(1, len(classes)))
        if not classes:
            raise LadleError("This model was trained without labels, so it cannot be asked for one.")
        if str(label) not in classes:
            raise unknown("label", label, classes)
        return np.array([classes.index(str(label))])

    def _generate(self, chunks: Iterable[Tensor], targets: Array) -> Iterator[Tensor]:
        """`targets` are gone through again and again."""
        done, size = 0, self.pass_size
        for codes in chunks:
            # A short chunk is filled up, since matrix routines round differently for different numbers of rows.
            full = torch.cat([codes, codes.new_zeros(size - len(codes), codes.shape[1])])
            wanted = torch.from_numpy(targets[(done + np.arange(size)) % len(targets)])
            yield self.apply(self.net.decode, full, wanted)[: len(codes)]
            done += len(codes)
