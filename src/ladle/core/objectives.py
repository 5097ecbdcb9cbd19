"""The `objective` section says what the critic and the generator minimise, given the critic's logits."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ladle.settings import Count, NonNegative, Section, build, choose

# It returns the squared norm of the critic's gradient at each item, in standard deviations of the data.
SquaredGradNorm = Callable[[Tensor], Tensor]


@dataclass(frozen=True, kw_only=True)
class Objective(ABC):
    spectral_norm: ClassVar[bool] = False
    generator_sees_real: ClassVar[bool] = False

    critic_steps: Count
    penalty: NonNegative
    penalty_every: Count  # This counts steps. A rarer penalty is that much stronger.

    @abstractmethod
    def critic(self, real: Tensor, fake: Tensor) -> Tensor: ...

    def generator(self, real: Tensor, fake: Tensor) -> Tensor:
        return -fake.mean()

    def penalty_at(self, step: int, squared_grad_norm: SquaredGradNorm, real: Tensor, fake: Tensor) -> Tensor | float:
        """Return the weighted gradient penalty of a step, which is 0 on the steps that have none."""
        if not self.penalty or step % self.penalty_every:
            return 0.0
        return self.penalty * self.penalty_every * self.gradient_penalty(squared_grad_norm, real, fake)

    def gradient_penalty(self, squared_grad_norm: SquaredGradNorm, real: Tensor, fake: Tensor) -> Tensor:
        """Return the penalty before its weight. This one is R1."""
        return squared_grad_norm(real).mean() / 2


class NonSaturating(Objective):
    def critic(self, real: Tensor, fake: Tensor) -> Tensor:
        return softplus(-real).mean() + softplus(fake).mean()

    def generator(self, real: Tensor, fake: Tensor) -> Tensor:
        return softplus(-fake).mean()


class Hinge(Objective):
    spectral_norm = True

    def critic(self, real: Tensor, fake: Tensor) -> Tensor:
        return (1 - real).relu().mean() + (1 + fake).relu().mean()


class Wasserstein(Objective):
    def critic(self, real: Tensor, fake: Tensor) -> Tensor:
        return fake.mean() - real.mean()

    def gradient_penalty(self, squared_grad_norm: SquaredGradNorm, real: Tensor, fake: Tensor) -> Tensor:
        between = real.lerp(fake, torch.rand(len(real), *[1] * (real.ndim - 1), device=real.device))
        return ((squared_grad_norm(between) + 1e-12).sqrt() - 1).square().mean()


class Relativistic(Objective):
    generator_sees_real = True

    def critic(self, real: Tensor, fake: Tensor) -> Tensor:
        return softplus(fake - real).mean()

    def generator(self, real: Tensor, fake: Tensor) -> Tensor:
        return softplus(real - fake).mean()

    def gradient_penalty(self, squared_grad_norm: SquaredGradNorm, real: Tensor, fake: Tensor) -> Tensor:
        return (squared_grad_norm(real).mean() + squared_grad_norm(fake).mean()) / 2


OBJECTIVES: dict[str, type[Objective]] = {
    "non_saturating": NonSaturating,
    "hinge": Hinge,
    "wgan_gp": Wasserstein,
    "relativistic": Relativistic,
}


def read_objective(section: Section | None) -> Objective:
    kind, values = choose(OBJECTIVES, "objective", section, "task/gan")
    return build(kind, "objective", values)
