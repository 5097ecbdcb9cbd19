"""The mean loss of a batch of labelled items."""

from collections.abc import Callable

from torch import Tensor

ItemLosses = Callable[[Tensor, Tensor], Tensor]  # It takes outputs and targets, and returns a loss for each item.


def mean_loss(item_losses: ItemLosses, outputs: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
    """Average the items' losses. `outputs` is N x outputs, or for an ensemble N x members x outputs.

    Each member gets its own loss. Trained through their mean, the members would be one wide net.
    """
    members = outputs.shape[1] if outputs.ndim == 3 else 1
    if members > 1:
        targets = targets.repeat_interleave(members, dim=0)
        weights = None if weights is None else weights.repeat_interleave(members)
    each = item_losses(outputs.flatten(0, -2), targets)
    return (each if weights is None else each * weights).mean()
