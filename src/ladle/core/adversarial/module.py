"""Train a generator against a critic, and keep the generator's moving average."""

import contextlib
import copy
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property, partial

import torch
from torch import Tensor

from ladle.core.adversarial.objectives import read_objective
from ladle.core.module import TaskModule
from ladle.core.optimizing import Losses
from ladle.data import Batch, Spec, Stream, of_stream
from ladle.nets import AdversarialNet
from ladle.nets.critic import PatchCritic
from ladle.settings import Section

GENERATOR, CRITIC = 0, 1


@contextlib.contextmanager
def frozen(net: torch.nn.Module) -> Iterator[None]:
    weights = [weight.requires_grad_(False) for weight in net.parameters() if weight.requires_grad]
    try:
        yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)


class AdversarialModule(TaskModule):
    """`generator` is the one that trains. The one in `net` is its moving average, which is scored and saved."""

    net: AdversarialNet

    def __init__(
        self,
        spec: Spec | Section,
        net: Section | None,
        objective: Section | None,
        optim: Section | None,
        schedule: Section | None,
        augment: Section | None,
        seed: int,
        monitor: str,
        critic_lr_scale: float,
        ema: float,
    ) -> None:
        super().__init__(spec, {"lr": 1e-3, "beta1": 0.5} if optim is None else optim, schedule, augment, seed, monitor)
        self.objective, self.critic_lr_scale, self.ema = read_objective(objective), critic_lr_scale, ema
        self.net = self.build_net(self.spec, {"spectral_norm": self.objective.spectral_norm, **(net or {})})
        if isinstance(self.net.discriminator, PatchCritic):
            self.net.discriminator.load_pretrained()
        self.generator = copy.deepcopy(self.net.generator)
        self.net.generator.requires_grad_(False)

    @staticmethod
    @abstractmethod
    def build_net(spec: Spec, section: Section) -> AdversarialNet: ...

    def reals(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The real items that the critic is shown, and their classes."""
        return batch["input"], batch["target"]

    @abstractmethod
    def fakes(self, batch: Batch) -> Tensor:
        """A generated item of the class of each real one."""

    @cached_property
    def extra_streams(self) -> Mapping[str, Stream]:
        """With other real items for each further update of the critic."""
        streams = dict(self.data.extra_streams)
        for turn in range(2, self.objective.critic_steps + 1):
            streams[f"turn{turn}"] = self.main_stream.reshuffled(turn)
            streams |= {f"turn{turn}/{name}": one.reshuffled(turn) for name, one in self.data.extra_streams.items()}
        return streams

    def on_net_loaded(self) -> None:
        self.generator.load_state_dict(self.net.generator.state_dict())

    def compilable(self) -> list[torch.nn.Module]:
        # A gradient penalty differentiates twice, which compiled code cannot.
        return [self.generator] if self.objective.penalty else [self.generator, self.net.discriminator]

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [
            self.optim.create(torch.nn.ModuleList([self.generator, self.own_losses]), self.groups),
            self.optim.create(self.net.discriminator, self.groups, self.critic_lr_scale, "critic_"),
        ]

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        steps = self.global_step - self.first_step + 1
        for turn in range(1, self.objective.critic_steps + 1):
            real = batch if turn == 1 or not self.is_attached else of_stream(batch, f"turn{turn}")
            critic = self.update(self.critic_losses, real, CRITIC, turn)
        with frozen(self.net.discriminator):
            generator = self.update(self.generator_losses, batch, GENERATOR)
        self.average_generator(steps)
        return {**generator, "critic_loss": critic["loss"]}

    def critic_losses(self, batch: Batch) -> Losses:
        objective, (real, targets) = self.objective, self.reals(batch)
        with torch.no_grad():
            both = self.augmented(torch.cat([real, self.fakes(batch)]))
        loss = objective.critic(*self.net.discriminator(both, targets.repeat(2)).chunk(2))
        if objective.penalty and self.global_step % objective.penalty_every == 0:
            gradient_penalty = objective.gradient_penalty(partial(self.squared_grad_norm, targets), *both.chunk(2))
            loss = loss + objective.penalty * objective.penalty_every * gradient_penalty
        return {"loss": loss}

    def generator_losses(self, batch: Batch) -> Losses:
        critic, (items, targets) = self.net.discriminator, self.reals(batch)
        fake = critic(seen := self.augmented(made := self.fakes(batch)), targets)
        real = critic(self.augmented(items), targets) if self.objective.generator_sees_real else fake
        return {"loss": self.objective.generator(real, fake), "output": made, "critic_input": seen, "verdict": fake}

    def squared_grad_norm(self, targets: Tensor, items: Tensor) -> Tensor:
        items = items.detach().requires_grad_()
        logits = self.net.discriminator(items, targets).reshape(len(items), -1).mean(dim=1)  # Of any patches.
        (gradient,) = torch.autograd.grad(logits.sum(), items, create_graph=True)
        return (gradient * self.spread).square().flatten(1).sum(dim=1)

    @torch.no_grad()
    def average_generator(self, steps: int) -> None:
        decay = min(self.ema, steps / (steps + 9))  # So the first weights are soon forgotten.
        torch._foreach_lerp_(list(self.net.generator.parameters()), list(self.generator.parameters()), 1 - decay)
        if buffers := list(self.generator.buffers()):
            torch._foreach_copy_(list(self.net.generator.buffers()), buffers)
