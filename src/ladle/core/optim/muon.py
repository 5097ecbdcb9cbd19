"""One optimizer applies Muon to conv kernels and hidden matrices, and AdamW to the rest.

`torch.optim.Muon` takes only matrices, and works in bfloat16, which most CPUs have to emulate.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.optim.adamw import adamw

QUINTIC = (3.4445, -4.7750, 2.0315)  # Keller Jordan's coefficients for the Newton-Schulz iteration.
STEPS = 5


def orthogonalize(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Push every singular value towards 1. Matrices whose shorter sides are equal share their operations."""
    wide = [matrix.T if len(matrix) > matrix.shape[1] else matrix for matrix in matrices]
    done: dict[int, Tensor] = {}
    for rows in {len(matrix) for matrix in wide}:
        places = [place for place, matrix in enumerate(wide) if len(matrix) == rows]
        iterate = _padded if wide[0].is_cuda else _by_grams
        done |= zip(places, iterate([wide[place] for place in places]), strict=True)
    return [done[place] if wide[place] is matrix else done[place].T for place, matrix in enumerate(matrices)]


def _padded(matrices: list[Tensor]) -> list[Tensor]:
    """Run Newton-Schulz on a GPU, as one padded batch in bfloat16. The columns of zeros change nothing."""
    a, b, c = QUINTIC
    batch = pad_sequence([matrix.T for matrix in matrices], batch_first=True).mT.bfloat16()
    batch = batch / batch.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(STEPS):
        gram = batch @ batch.mT
        batch = torch.baddbmm(batch, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), batch, beta=a)
    return [result[:, : matrix.shape[1]] for result, matrix in zip(batch, matrices, strict=True)]


def _by_grams(matrices: list[Tensor]) -> list[Tensor]:
    """Run Newton-Schulz on the small Gram matrices alone, which takes less arithmetic but needs full precision."""
    a, b, c = QUINTIC
    gram = torch.stack([matrix @ matrix.T for matrix in matrices])
    squared_norms = gram.diagonal(dim1=1, dim2=2).sum(dim=1).clamp(min=1e-14)[:, None, None]
    gram, steps = gram / squared_norms, list[Tensor]()
    for _ in range(STEPS):
        gram = steps[-1] @ gram @ steps[-1] if steps else gram
        steps.append(torch.baddbmm(gram, gram, gram, beta=b, alpha=c))
        steps[-1].diagonal(dim1=1, dim2=2).add_(a)
    factors = reduce(lambda product, step: step @ product, steps) * squared_norms.rsqrt()
    return [factor @ matrix for factor, matrix in zip(factors, matrices, strict=True)]


class Muon(torch.optim.Optimizer):
    """Groups marked `hidden` take Muon's step, scaled to the size of AdamW's so that both share a learning rate."""

    def __init__(self, groups: list[dict[str, Any]], lr: float, momentum: float, betas: tuple[float, float]) -> None:
        super().__init__(groups, {"lr": lr, "momentum": momentum, "betas": betas, "weight_decay": 0.0})

    def step(self, closure: Callable[[], float] | None = None) -> float | None:  # type: ignore[override]
        loss = closure() if closure else None
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            if weights:
                with torch.no_grad(), torch.autocast(weights[0].device.type, enabled=False):
                    (self._muon if group["hidden"] else self._adamw)(weights, group)
        return loss

    def _muon(self, weights: list[Any], group: dict[str, Any]) -> None:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["velocity"] = torch.zeros_like(weight)
        velocities, gradients = [self.state[w]["velocity"] for w in weights], [weight.grad for weight in weights]
        torch._foreach_lerp_(velocities, gradients, 1 - group["momentum"])
        # The order of the columns does not matter, and in this one a channels-last kernel flattens without a copy.
        ahead = [one.movedim(1, -1) for one in torch._foreach_lerp(gradients, velocities, group["momentum"])]
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        for weight, like, step in zip(weights, ahead, orthogonalize([one.flatten(1) for one in ahead]), strict=True):
            weight.sub_(step.view(like.shape).movedim(-1, 1), alpha=group["lr"] * 0.2 * max(step.shape) ** 0.5)

    def _adamw(self, weights: list[Any], group: dict[str, Any]) -> None:
        for weight in weights:
            if not self.state[weight]:
                zeros = torch.zeros_like(weight)
                self.state[weight].update(step=torch.tensor(0.0), mean=zeros, square=zeros.clone())
        means, squares, steps = ([self.state[w][key] for w in weights] for key in ("mean", "square", "step"))
        beta1, beta2 = group["betas"]
        gradients = [weight.grad for weight in weights]
        rates = {"beta1": beta1, "beta2": beta2, "lr": group["lr"], "weight_decay": group["weight_decay"]}
        rates["fused" if weights[0].is_cpu else "foreach"] = True  # Elsewhere, fused needs `step` on the device.
        adamw(weights, gradients, means, squares, [], steps, **rates, amsgrad=False, eps=1e-8, maximize=False)
