"""`optim.groups` picks weights by name, to give them settings of their own or to freeze them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from torch import nn

from ladle.errors import LadleError, listed
from ladle.settings import NonNegative, Positive, Section, Whole, build


def matches(name: str, patterns: str | Sequence[str]) -> bool:
    """Say whether a weight's name matches a pattern. One that matches a block matches all that is inside it."""
    patterns = [patterns] if isinstance(patterns, str) else patterns
    return any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*") for pattern in patterns)


def no_match(key: str, patterns: object, names: Sequence[str]) -> LadleError:
    blocks = dict.fromkeys(".".join(name.split(".")[:-1][:4]) for name in names)
    return LadleError(f"{key}={patterns} matches no weight. The net's blocks are: {listed(blocks, 16)}.")


@dataclass(frozen=True, kw_only=True)
class Group:
    match: str | list[str]
    lr: Positive | None = None
    weight_decay: NonNegative | None = None
    frozen: bool = False
    from_epoch: Whole = 0  # The weights are frozen for this many epochs.


class Groups:
    """A weight belongs to the first group that matches it, and a layer's batch-norm statistics go with its name."""

    def __init__(self, module: nn.Module, sections: Mapping[str, Section]) -> None:
        self.of: dict[nn.Parameter, tuple[str, Group]] = {}
        self._layers: dict[nn.Module, Group] = {}
        self._epoch = 0
        weights = {w: name.removeprefix("net.") for name, w in module.named_parameters() if w.requires_grad}
        layers = {
            layer: f"{name.removeprefix('net.')}.weight"
            for name, layer in module.named_modules()
            if getattr(layer, "track_running_stats", False) and all(w in weights for w in layer.parameters())
        }
        for name, section in sections.items():
            group = build(Group, f"optim.groups.{name}", section)
            own = [weight for weight, path in weights.items() if weight not in self.of and matches(path, group.match)]
            if not own:
                raise no_match(f"optim.groups.{name}.match", group.match, list(weights.values()))
            self.of |= dict.fromkeys(own, (name, group))
            self._layers = {layer: group for layer, path in layers.items() if matches(path, group.match)} | self._layers
            for weight in own:
                weight.requires_grad_(not group.frozen)

    def start_epoch(self, epoch: int) -> None:
        """Note the epoch of the coming step, and hold the batch-norm statistics of the layers that do not train."""
        self._epoch = epoch
        for layer, group in self._layers.items():
            layer.train(not group.frozen and epoch >= group.from_epoch)

    def hold_weights(self) -> None:
        """Drop the gradients of weights before their `from_epoch`. They need some, as DDP cannot add them later."""
        for weight, (_, group) in self.of.items():
            if self._epoch < group.from_epoch:
                weight.grad = None
