"""The training step of the recipe classifier, for you to change. Whatever you delete here is inherited.

`self.update(losses, batch)` takes one optimizer step on the `loss` that `losses(batch)` returns, and each number
that `training_step` returns is logged. See "Fork" in docs/extending.md for new keys and for another net.
"""

from collections.abc import Callable

from torch import Tensor

from ladle import Batch, ClassifierModule, Losses


class ClassifierFork(ClassifierModule):
    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        return self.update(self.losses, batch)

    def losses(self, batch: Batch) -> Losses:
        if "features" not in batch:  # A frozen encoder's cached features cannot be augmented.
            inputs, targets = self.augment.mix(self.augmented(batch["input"]), batch["target"], len(self.spec.classes))
            batch = batch | {"input": inputs, "target": targets}
        logits = self.net.of_members(batch)
        loss = mean_loss(self.item_losses, logits, batch["target"], batch.get("sample_weight"))
        seen = batch["features" if "features" in batch else "input"]
        return {"loss": loss, "input": seen, "output": logits.mean(dim=1), "target": batch["target"]}

    def item_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return self.cross_entropy(logits, targets, self.label_smoothing)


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
