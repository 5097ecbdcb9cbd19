"""What the models that turn codes into items share."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ladle.inference.engine import Function
from ladle.inference.model import Model
from ladle.nets import GenerativeNet
from ladle.runtime import generative
from ladle.runtime.engine import Sizes
from ladle.tensors import Dataset


def noise(count: int, size: int, seed: int, chunk: int) -> Iterator[Tensor]:
    """Yield the standard normal codes that `sample` draws, as tensors."""
    return map(torch.from_numpy, generative.noise(count, size, seed, chunk))


class GenerativeModel(generative.GenerativePredictor, Model):
    net: GenerativeNet

    def functions(self) -> dict[str, Function]:
        return super().functions() | {"decode": self.net.decode}

    def sizes(self) -> Sizes:
        return Sizes(code_size=getattr(self.net, "code_size", 0), conditions=self.net.conditions)

    def sample_like(self, data: Dataset, split: str, count: int) -> Iterator[Tensor]:
        """Yield samples whose classes come as often as in a split."""
        targets = data.targets[data.sample(split, count)]
        codes = generative.noise(count, self.net.code_size, 0, self.pass_size)
        wanted = targets[targets >= 0] if (targets >= 0).any() else self._targets(None)
        return map(torch.from_numpy, self._generate(codes, wanted))
