"""Plain `nn.Module`s that size themselves to the data."""

from torch import Tensor, nn

from ladle.files import Json


class Net(nn.Module):
    """A task's whole net. A task from outside may use any module that has these two."""

    section: Json  # The `net` section that builds it again with no download, whatever the defaults have become.

    def embed(self, batch: Tensor) -> Tensor:
        raise NotImplementedError


class GenerativeNet(Net):
    code_size: int
    conditions: tuple[str, ...] = ()  # The classes that it can be asked for.

    def decode(self, codes: Tensor, targets: Tensor | None = None) -> Tensor:
        raise NotImplementedError


class AdversarialNet(Net):
    generator: nn.Module
    discriminator: nn.Module  # From items and their classes to a verdict on each item, or on each patch of it.
