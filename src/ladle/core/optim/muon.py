"""Muon for conv kernels and hidden matrices, with AdamW for the rest, as one optimizer.

`torch.optim.Muon` takes only matrices, and works in bfloat16, which most CPUs have to emulate.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

QUINTIC = (3.4445, -4.7750, 2.0315)  # Keller Jordan's coefficients for the Newton-Schulz iteration.
STEPS = 5


def orthogonalize(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    a, b, c = QUINTIC
    matrix = matrix.to(torch.bfloat16 if matrix.is_cuda else torch.float32)
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    if not matrix.is_cuda and matrix.shape[1] > 2 * len(matrix):
        return _factor(matrix @ matrix.T) @ matrix
    for _ in range(STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def _factor(gram: Tensor) -> Tensor:
    """The product of the same steps, from a wide matrix's small Gram matrix alone. It needs full precision."""
    a, b, c = QUINTIC
    steps: list[Tensor] = []
    for _ in range(STEPS):
        gram = steps[-1] @ gram @ steps[-1] if steps else gram
        steps.append(torch.addmm(gram, gram, gram, beta=b, alpha=c))
        steps[-1].diagonal().add_(a)
    return reduce(lambda product, step: step @ product, steps)


class Muon(torch.optim.Optimizer):
    """Groups marked `hidden` take Muon's step, scaled to the size of AdamW's so that both share a learning rate."""

    def __init__(self, groups: list[dict[str, Any]], lr: float, momentum: float, betas: tuple[float, float]) -> None:
        super().__init__(groups, {"lr": lr, "momentum": momentum, "betas": betas, "weight_decay": 0.0})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            if weights:
                with torch.no_grad(), torch.autocast(weights[0].device.type, enabled=False):
                    (self._muon if group["hidden"] else self._adamw)(weights, group)
        return loss

    def _muon(self, weights: list[Any], group: dict[str, Any]) -> None:
        for weight in weights:
            state = self.state[weight]
            if not state:
                state["velocity"] = torch.zeros_like(weight)
            velocity = state["velocity"].lerp_(weight.grad, 1 - group["momentum"])
            ahead = weight.grad.lerp(velocity, group["momentum"]).flatten(1)
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(orthogonalize(ahead).reshape(weight.shape), alpha=group["lr"] * 0.2 * max(ahead.shape) ** 0.5)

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
