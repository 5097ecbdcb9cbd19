"""Boost trees with LightGBM, starting from another model's scores, and turn them into the weights of a `Forest`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array
from ladle.data.privacy import LEAST_ITEMS
from ladle.data.splits.folds import seen_and_held
from ladle.files import Json
from ladle.learners.problem import Objective
from ladle.nets.trees import MOST_DEPTH

if TYPE_CHECKING:
    from lightgbm import Booster, CVBooster, Dataset

MOST_ROUNDS, PATIENCE = 3000, 80
LEAST_GAIN = 5e-5  # A loss that falls by less in that many rounds has stopped falling.
# Finding a split takes time for each bin of each column. So only a long and narrow table gets fine thresholds.
ALL_BINS, ITEMS_TO_A_BIN = 2**14, 16
SETTINGS = {
    "learning_rate": 0.05,
    "max_depth": MOST_DEPTH,
    "lambda_l2": 3.0,
    "min_data_in_bin": LEAST_ITEMS,
    "feature_pre_filter": False,  # It would leave a small table no feature at all.
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Boosting:
    """This grows the trees of one objective. `inputs` and the scores that they `start` from are those of `rows`."""

    objective: Objective
    rows: Array
    inputs: Tensor
    start: Tensor
    settings: Json  # These are LightGBM's own.

    def _problem(self, places: Array | slice, seed: int = 0) -> tuple[Json, "Dataset"]:
        import lightgbm

        own, rows = self.objective, self.rows[places]
        settings = SETTINGS | own.settings | self.settings | {"num_threads": torch.get_num_threads()}
        items, columns = self.inputs.shape
        settings["max_bin"] = np.clip(min(ALL_BINS // columns, items // ITEMS_TO_A_BIN), 31, 1023).item()
        settings["seed"] = settings.get("seed", 0) + seed
        start = own.margins(self.start[places]).squeeze(1).numpy()
        given = lightgbm.Dataset(
            self.inputs[places].numpy(), own.labels[rows], weight=own.weights[rows], init_score=start
        )
        return settings, given

    def cross_validate(self, folds: Array, rounds: int | None = None) -> tuple[Tensor, list["Booster"]]:
        """Return what trees add to the scores of the held-out rows, and each fold's trees.

        Without `rounds`, they stop where the loss of those rows is least.
        """
        import lightgbm

        stops, splits = (
            [] if rounds else [lightgbm.early_stopping(PATIENCE, verbose=False, min_delta=LEAST_GAIN)],
            seen_and_held(folds),
        )
        found = lightgbm.cv(
            *self._problem(slice(None)), rounds or MOST_ROUNDS, splits, callbacks=[*stops], return_cvbooster=True
        )
        boosters, added = cast("CVBooster", found["cvbooster"]).boosters, torch.zeros_like(self.start)
        for booster, (_, held) in zip(boosters, splits, strict=True):
            raw = torch.tensor(booster.predict(self.inputs[held].numpy(), raw_score=True)).float()
            added[torch.from_numpy(held)[:, None], self.objective.outputs] = self.objective.unit * raw.view(
                len(held), -1
            )
        return added[torch.from_numpy(folds >= 0)], boosters

    def grow(self, places: Array, rounds: int, seed: int = 0) -> "Booster":
        import lightgbm

        return lightgbm.train(*self._problem(places, seed), rounds)


def forest(grown: Iterable[tuple[Objective, Sequence["Booster"]]], bias: Tensor) -> dict[str, Tensor]:
    """Return the weights of a `Forest` that adds to `bias` the mean of each objective's boosters."""
    nodes: list[tuple[int, float, list[int], float]] = []

    def add(node: Json, scale: float) -> int:
        branches = [add(node[side], scale) for side in ("left_child", "right_child") if side in node]
        split = node.get("split_feature", 0), node.get("threshold", 0.0), branches or [len(nodes)] * 2
        nodes.append((*split, scale * node.get("leaf_value", 0.0)))
        return len(nodes) - 1

    trees = [
        (add(tree["tree_structure"], own.unit / len(boosters)), own.outputs[at % len(own.outputs)])
        for own, boosters in grown
        for booster in boosters
        for at, tree in enumerate(booster.dump_model()["tree_info"])
    ]
    (roots, outputs), (features, exact, branches, values) = zip(*trees, strict=True), zip(*nodes, strict=True)
    thresholds = torch.tensor(exact, dtype=torch.float64).float()  # One that is rounded up could pass a value.
    is_rounded_up = thresholds > torch.tensor(exact, dtype=torch.float64)
    return {
        "roots": torch.tensor(roots),
        "features": torch.tensor(features),
        "thresholds": torch.where(is_rounded_up, thresholds.nextafter(torch.tensor(-torch.inf)), thresholds),
        "branches": torch.tensor(branches).flatten(),
        "values": torch.tensor(values).float(),
        "outputs": torch.eye(len(bias))[list(outputs)],
        "bias": bias,
    }
