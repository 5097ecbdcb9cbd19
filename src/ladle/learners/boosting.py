"""Boost trees with LightGBM on any loss, starting from another model's scores, and turn them into a `Forest`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array
from ladle.data.privacy import LEAST_ITEMS
from ladle.evaluation.probe import Loss
from ladle.files import Json
from ladle.nets.trees import MOST_DEPTH

if TYPE_CHECKING:
    from lightgbm import Booster

MOST_ROUNDS, PATIENCE = 1000, 30
ENOUGH_HELD_OUT = 2000
LEAST_GAIN = 0.02  # Trees that lower the held-out loss by a smaller share are not worth having.
SETTINGS = {
    "objective": "none",
    "learning_rate": 0.05,
    "max_depth": MOST_DEPTH,
    "lambda_l2": 1.0,
    "min_data_in_bin": LEAST_ITEMS,
    "feature_pre_filter": False,  # It would leave a small table no feature at all.
    "deterministic": True,
    "force_row_wise": True,
    "verbosity": -1,
}


class Boosting:
    """Each call of `step` adds a tree for each output, which lowers the `loss` of `start` plus the trees."""

    def __init__(self, inputs: Tensor, start: Tensor, loss: Loss) -> None:
        import lightgbm

        settings = SETTINGS | {"num_class": start.shape[1], "num_threads": torch.get_num_threads()}
        self.booster: Booster = lightgbm.Booster(settings, lightgbm.Dataset(inputs.numpy(), params=settings))
        self.start, self.loss = start, loss

    def step(self) -> bool:
        """Say whether a tree could be added."""
        return not self.booster.update(fobj=self._derivatives)

    @torch.enable_grad()
    def _derivatives(self, added: Array, _: object) -> tuple[Array, Array]:
        scores = (self.start + torch.tensor(added).float().reshape(self.start.shape)).requires_grad_()
        (first,) = torch.autograd.grad(len(scores) * self.loss(scores), scores, create_graph=True)
        each = (torch.autograd.grad(own.sum(), scores, retain_graph=True)[0][:, at] for at, own in enumerate(first.T))
        second = torch.stack(list(each), dim=1).clamp(min=1e-6)
        return first.detach().squeeze(1).numpy(), second.squeeze(1).numpy()

    def latest(self, inputs: Tensor) -> Tensor:
        """Return what the last step has added to the scores of some items."""
        last = self.booster.current_iteration() - 1
        return torch.tensor(self.booster.predict(inputs.numpy(), last, 1, raw_score=True)).reshape(len(inputs), -1)

    def forest(self) -> dict[str, Tensor]:
        """Return the weights of a `Forest` with these trees."""
        nodes: list[tuple[int, float, list[int], float]] = []

        def add(node: Json) -> int:
            branches = [add(node[side]) for side in ("left_child", "right_child") if side in node] or [len(nodes)] * 2
            nodes.append(
                (node.get("split_feature", 0), node.get("threshold", 0.0), branches, node.get("leaf_value", 0.0))
            )
            return len(nodes) - 1

        roots = torch.tensor([add(tree["tree_structure"]) for tree in self.booster.dump_model()["tree_info"]])
        columns = zip(("features", "thresholds", "branches", "values"), zip(*nodes, strict=True), strict=True)
        return {"roots": roots.view(-1, self.start.shape[1])} | {name: torch.tensor(own) for name, own in columns}


def useful_rounds(inputs: Tensor, start: Tensor, loss_of: Callable[[Array], Loss], folds: Array) -> int:
    """Return how many rounds give the least loss on held-out folds, or 0 if trees gain next to nothing."""
    names, sizes = np.unique(folds, return_counts=True)
    held = [np.flatnonzero(folds == fold) for fold in names[: np.searchsorted(sizes.cumsum(), ENOUGH_HELD_OUT) + 1]]
    others = (np.flatnonzero(folds != folds[own[0]]) for own in held)
    each, places = [Boosting(inputs[own], start[own], loss_of(own)) for own in others], np.concatenate(held)
    scores, loss = start[places], loss_of(places)
    losses = [loss(scores).item()]
    while len(losses) <= min(MOST_ROUNDS, int(np.argmin(losses)) + PATIENCE) and all(one.step() for one in each):
        scores = scores + torch.cat([one.latest(inputs[own]) for one, own in zip(each, held, strict=True)]).float()
        losses.append(loss(scores).item())
    return int(np.argmin(losses)) if min(losses) < (1 - LEAST_GAIN) * losses[0] else 0
