"""The LightningModule of a task that predicts a label."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ladle.console import log
from ladle.core.module import Checkpoint, TaskModule
from ladle.core.optim import LbfgsOptim
from ladle.core.optimizing import Losses
from ladle.core.supervised.data import SupervisedDataModule
from ladle.core.supervised.head_solver import HeadSolver, tuned
from ladle.core.supervised.scorer import Scorer
from ladle.data import Array, Batch, Stream
from ladle.data.store.parallel import chunked
from ladle.evaluation.probe import Loss, Matrix
from ladle.files import Json
from ladle.inference import Model, SupervisedModel
from ladle.nets.heads import HeadedNet

NGRAM_SAMPLE = 50_000
REFIT_STEPS = 3
WATCHED_ITEMS = 256
CHECKED_ITEMS = 300


class SupervisedModule(TaskModule):
    net: HeadedNet
    data: SupervisedDataModule
    tuning: dict[str, float] | None = None  # Under `optim=lbfgs`: the `penalty`, and the `share` of any n-grams.

    @abstractmethod
    def item_losses(self, outputs: Tensor, targets: Tensor) -> Tensor: ...

    def loss(self, outputs: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        each = self.item_losses(outputs, targets)
        return (each if weights is None else each * weights).mean()

    def weights_of(self, outputs: Batch) -> Tensor:
        """Return how much each item of a scored split counts."""
        rows = outputs["index"].numpy()
        return self.data.dataset.weights(rows) if self.is_attached else torch.ones(len(rows))

    @property
    @abstractmethod
    def scorer(self) -> Scorer[Any]: ...

    def augmented_pair(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The inputs and the targets."""
        return self.augmented(batch["input"]), batch["target"]

    def losses(self, batch: Batch) -> Losses:
        weights = batch.get("sample_weight")
        if "features" in batch:
            inputs, targets, outputs = batch["features"], batch["target"], self.outputs(batch)["output"]
        else:
            inputs, targets = self.augmented_pair(batch)
            if self.net.encoder.is_ensemble:  # Trained through their mean, the members would be one wide net.
                each = self.net.of_members(inputs)
                repeated = (
                    one.repeat_interleave(each.shape[1], dim=0) for one in (targets, weights) if one is not None
                )
                loss = self.loss(each.flatten(0, 1), *repeated)
                return {"loss": loss, "input": inputs, "output": each.mean(dim=1), "target": targets}
            outputs = self.net(inputs)
        return {"loss": self.loss(outputs, targets, weights), "input": inputs, "output": outputs, "target": targets}

    def on_attach(self) -> None:
        if self.net.ngrams is not None and not self.net.ngrams.is_fitted:
            self.net.ngrams.fit(self.data.dataset.chunks(self.data.dataset.sample("train", NGRAM_SAMPLE)))

    def cache_features(self, device: torch.device) -> None:
        self.use_cached_features(self.net.encoder, device)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.net(inputs)

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        if self.is_solved:
            with torch.autocast(self.device.type, enabled=False):
                self._solve(self.data.dataset.rows("train"), steps=1)
        # After the solver this moves no weight. It counts the step, and gives the callbacks a loss and gradients.
        return self.update(self.losses, batch)

    def outputs(self, batch: Batch) -> Batch:
        if "features" in batch:
            return {"output": self.net.from_features(batch["features"], batch.get("input"))}
        return {"output": self.net(batch["input"])}

    def outputs_of(self, model: SupervisedModel, rows: Array) -> Tensor:
        """A model's outputs for some items, from the cached features if they have been computed for those."""
        data, features = self.data.dataset, self.data.features
        if features is None or not features.has(rows):
            return model.on_rows(model.net, data, rows)
        parts = chunked(rows.tolist(), model.pass_size)
        pairs = ((torch.from_numpy(features.of(some)), data.inputs(some)) for some in map(np.array, parts))
        return torch.cat([model.apply(model.net.from_features, *pair) for pair in pairs])

    def sample_predictions(self) -> tuple[Array, Tensor]:
        """A few validation items, and the outputs for them."""
        rows = self.data.dataset.sample("val", 16)
        return rows, self.outputs(self.data.gather_for_fit(rows))["output"].float().cpu()

    def probe_score(self, matrices: list[Matrix], rows: Array) -> float:
        tuning = tuned(self.data, rows, matrices, self._loss_of, penalty=None)
        index = torch.from_numpy(rows := rows[tuning.places])
        held_out = {"output": self.net.link(tuning.scores), "target": self.data.dataset.truth(rows), "index": index}
        return self.scores(held_out).get(self.default_monitor, 0)

    # Under `optim=lbfgs`

    @property
    def can_be_solved(self) -> bool:
        return self.is_attached and self.net.encoder.frozen and self.own_losses.is_plain

    @cached_property
    def main_stream(self) -> Stream:
        """The solver takes all items in each step. The batch is a sample of them, for the callbacks to look at."""
        if not self.is_solved:
            return self.data.main_stream
        return Stream(self.data.dataset.sample("train", WATCHED_ITEMS), WATCHED_ITEMS, self.seed)

    def _loss_of(self, rows: Array) -> Loss:
        """Summed over tags or targets, so that each meets the penalty as it would alone."""
        truth, weights = (own(rows).to(self.device) for own in (self.data.dataset.truth, self.data.dataset.weights))
        return lambda scores: truth.shape[1:].numel() * self.loss(self.net.link(scores.to(self.device)), truth, weights)

    def loss_against_constant(self, model: Model) -> float:
        assert isinstance(model, SupervisedModel)
        if not self.own_losses.is_plain:  # A teacher or the user's losses may pull away from the labels.
            return 0
        data, rows = self.data.dataset, self.data.dataset.sample("train", CHECKED_ITEMS)
        own = self.outputs_of(model, rows)
        constant = model.net.link(model.target.prior().to(model.device).expand(len(rows), -1))
        given = data.truth(rows).to(self.device), data.weights(rows).to(self.device)
        return (self.loss(own.to(self.device), *given) / self.loss(constant.to(self.device), *given)).item()

    @cached_property
    def _solver(self) -> HeadSolver:
        assert self.data.features is not None
        return HeadSolver(self.net, self.data, self.data.features, self._loss_of)

    def _solve(self, rows: Array, steps: int) -> None:
        assert isinstance(self.optim, LbfgsOptim)
        asked = None if self.optim.penalty == "auto" else self.optim.penalty
        if self.tuning is None or asked not in (None, self.tuning["penalty"]):
            penalty, share, *_ = self._solver.tune(asked)
            self.tuning = {"penalty": penalty, "share": share}
            joined = f", and n-grams make up {share:.0%} of its features" if self.net.ngrams is not None else ""
            log.info(f"By cross-validation, the head's penalty is {penalty:.2g}{joined}.")
        self._solver.improve(rows, self.tuning["penalty"], self.tuning["share"], steps * self.optim.iterations)

    def refit(self) -> Json:
        if not self.is_solved:
            return {}
        self._solve(self._solver.rows, REFIT_STEPS)
        return {"head": {**(self.tuning or {}), "items": len(self._solver.rows)}}

    def on_save_checkpoint(self, checkpoint: Checkpoint) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["tuning"] = self.tuning

    def on_load_checkpoint(self, checkpoint: Checkpoint) -> None:
        super().on_load_checkpoint(checkpoint)
        self.tuning = checkpoint.get("tuning")
