"""The tasks that train a generator against a critic share these helpers."""

import contextlib
import copy
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from ladle.core.data import TaskData
from ladle.data import Stream
from ladle.nets import AdversarialNet
from ladle.nets.critic import PatchCritic

GENERATOR, CRITIC = 0, 1  # The places of their optimizers.
USUAL_OPTIM = {"lr": 1e-3, "beta1": 0.5}


@contextlib.contextmanager
def frozen(net: nn.Module) -> Iterator[None]:
    weights = [weight.requires_grad_(False) for weight in net.parameters() if weight.requires_grad]
    try:
        yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)


def streams_for_critic(data: TaskData, turns: int) -> dict[str, Stream]:
    """Return the data's extra streams, and other real items for each further update of the critic, as `turnN`."""
    streams = dict(data.extra_streams)
    for turn in range(2, turns + 1):
        streams[f"turn{turn}"] = data.main_stream.reshuffled(turn)
        streams |= {f"turn{turn}/{name}": one.reshuffled(turn) for name, one in data.extra_streams.items()}
    return streams


def squared_grad_norm(critic: nn.Module, spread: Tensor, targets: Tensor, items: Tensor) -> Tensor:
    """Return for each item the squared length of the critic's gradient there, in units of the data's `spread`."""
    items = items.detach().requires_grad_()
    logits = critic(items, targets).reshape(len(items), -1).mean(dim=1)  # A critic may judge each patch.
    (gradient,) = torch.autograd.grad(logits.sum(), items, create_graph=True)
    return (gradient * spread).square().flatten(1).sum(dim=1)


@torch.no_grad()
def move_average(average: nn.Module, net: nn.Module, decay: float, steps: int) -> None:
    """Move an exponential moving average towards a net that has taken so many steps."""
    decay = min(decay, steps / (steps + 9))  # A low decay at the start soon forgets the initial weights.
    torch._foreach_lerp_(list(average.parameters()), list(net.parameters()), 1 - decay)
    if buffers := list(net.buffers()):
        torch._foreach_copy_(list(average.buffers()), buffers)


def trainable_generator(net: AdversarialNet) -> nn.Module:
    """Return a copy of a net's generator to train. The net's own becomes its moving average."""
    if isinstance(net.discriminator, PatchCritic):
        net.discriminator.load_pretrained()
    generator = copy.deepcopy(net.generator)
    net.generator.requires_grad_(False)
    return generator
