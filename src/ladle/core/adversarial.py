"""The tasks that train a generator against a critic share this base and these helpers."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from functools import cached_property

import torch
from torch import Tensor, nn

from ladle.core.module import TaskModule
from ladle.core.objectives import Objective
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


def squared_grad_norm(critic: nn.Module, spread: Tensor, targets: Tensor, items: Tensor) -> Tensor:
    """Return for each item the squared length of the critic's gradient there, in units of the data's `spread`."""
    items = items.detach().requires_grad_()
    logits = critic(items, targets).reshape(len(items), -1).mean(dim=1)  # A critic may judge each patch.
    (gradient,) = torch.autograd.grad(logits.sum(), items, create_graph=True)
    return (gradient * spread).square().flatten(1).sum(dim=1)


class AdversarialModule(TaskModule):
    """Train `generator` against a critic. The generator in `net` is its moving average, which is scored and saved."""

    net: AdversarialNet
    objective: Objective
    ema: float

    def trainable_generator(self) -> nn.Module:
        """Return a copy of the net's generator to train."""
        for critic in (part for part in self.net.children() if isinstance(part, PatchCritic)):
            critic.load_pretrained()
        generator = copy.deepcopy(self.net.generator)
        self.net.generator.requires_grad_(False)
        return generator

    @torch.no_grad()
    def move_average(self) -> None:
        """Move the net's generator towards the trained one."""
        average, trained, steps = (
            self.net.generator,
            self.get_submodule("generator"),
            self.global_step - self.first_step,
        )
        decay = min(self.ema, steps / (steps + 9))  # A low decay at the start soon forgets the initial weights.
        torch._foreach_lerp_(list(average.parameters()), list(trained.parameters()), 1 - decay)
        if buffers := list(trained.buffers()):
            torch._foreach_copy_(list(average.buffers()), buffers)

    @cached_property
    def extra_streams(self) -> Mapping[str, Stream]:
        """The data's extra streams, and other real items for each further update of the critic, as `turnN`."""
        streams = dict(self.data.extra_streams)
        for turn in range(2, self.objective.critic_steps + 1):
            streams[f"turn{turn}"] = self.data.main_stream.reshuffled(turn)
            streams |= {f"turn{turn}/{name}": one.reshuffled(turn) for name, one in self.data.extra_streams.items()}
        return streams

    def compilable(self) -> list[nn.Module]:
        # A gradient penalty differentiates twice, which compiled code cannot.
        has_plain_critic = hasattr(self.net, "discriminator") and not self.objective.penalty
        return [self.get_submodule("generator"), *([self.net.discriminator] if has_plain_critic else [])]
