"""Plain `nn.Module`s that size themselves to the data."""

from torch import Tensor, nn

from ladle.files import Json


class Net(nn.Module):
    """A task's whole net."""

    section: Json  # It builds the net again, with no download. A net that has none is built from the run's `net`.

    def embed(self, batch: Tensor) -> Tensor:
        """Return one vector for each item."""
        raise NotImplementedError

    def defines(self, method: str) -> bool:
        """Say whether the net has its own `embed` or `decode`, which the verbs of those names need."""
        return getattr(type(self), method) is not getattr(GenerativeNet, method)


class GenerativeNet(Net):
    """A net that makes items from codes of `code_size` numbers. To sample, it is given standard normal codes."""

    code_size: int
    conditions: tuple[str, ...] = ()  # The classes that it can be asked for.

    def decode(self, codes: Tensor, targets: Tensor | None = None) -> Tensor:
        """Return an item for each code. `targets` has the number of the class that each is to show."""
        raise NotImplementedError


class AdversarialNet(Net):
    generator: nn.Module
    discriminator: nn.Module  # From items and their classes to a verdict on each item, or on each patch of it.
