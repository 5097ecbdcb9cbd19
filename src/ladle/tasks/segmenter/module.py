"""Train a segmenter."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.core.data import TaskData
from ladle.core.datamodule import TaskDataModule
from ladle.core.module import Losses, TaskModule
from ladle.data import Spec
from ladle.data.codecs.image.segments import VOID
from ladle.inference import Scores
from ladle.report import Sheet, draw, side_by_side
from ladle.settings import NonNegative, Section, defaults
from ladle.tasks.segmenter.classes import masks_of
from ladle.tasks.segmenter.data import SegmenterData
from ladle.tasks.segmenter.net import EncoderDecoder, build_net
from ladle.tasks.segmenter.scores import MONITORS, scores_of
from ladle.tensors import Batch

DEFAULTS = defaults("task/segmenter")["task"]
LEAST_SHARE = 1e-3  # A class that is rarer weighs no more.


class SegmenterModule(TaskModule):
    """Learn each pixel's class by cross-entropy, with more weight for small classes, and by a soft Dice loss."""

    build_net = staticmethod(build_net)
    monitors = MONITORS
    scored_keys = ("index",)  # A whole split of masks would fill the memory.
    weights: Tensor

    def __init__(
        self,
        spec: Spec | Section,
        net: Section | None = None,
        optim: Section | None = None,
        schedule: Section | None = None,
        augment: Section | None = None,
        seed: int = 0,
        *,
        monitor: str = DEFAULTS["monitor"],
        dice: NonNegative = DEFAULTS["dice"],
        balance: NonNegative = DEFAULTS["balance"],
    ) -> None:
        super().__init__(spec, optim, schedule, augment, seed, monitor)
        self.net, self.names = self.build_net(self.spec, net or {}), masks_of(self.spec).names
        self.dice, self.balance, self.takes_features = dice, balance, isinstance(self.net, EncoderDecoder)
        self.register_buffer("weights", torch.ones(len(self.names)), persistent=False)

    def attach(self, data: TaskData) -> None:
        super().attach(data)
        if isinstance(data, SegmenterData):
            self.weights.copy_(torch.from_numpy(data.shares.clip(LEAST_SHARE) ** -self.balance))

    def compilable(self) -> list[torch.nn.Module]:
        return [self.net.decoder] if isinstance(self.net, EncoderDecoder) else list(self.net.children())

    def forward(self, images: Tensor) -> Tensor:
        return self.net(images)

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        return self.update(self.losses, batch)

    def losses(self, batch: Batch) -> Losses:
        images, masks = batch["input"], batch["target"]
        if "features" not in batch:
            images, masks = self.augment.with_classes(images, masks, len(self.names), VOID, self.spread)
        logits = self.net(images, batch.get("features"))
        return self.terms(logits, masks) | {"input": images, "output": logits, "target": masks}

    def terms(self, logits: Tensor, masks: Tensor) -> Losses:
        """Return the losses of a batch. The Dice loss is the mean over the classes that the batch shows."""
        is_labelled = (masks != VOID).flatten()
        truth, log_probs = masks.flatten() * is_labelled, F.log_softmax(logits.float().movedim(1, -1).flatten(0, 2), 1)
        right, weights = log_probs.gather(1, truth[:, None])[:, 0], self.weights[truth] * is_labelled
        cross_entropy = -(weights * right).sum() / weights.sum().clamp(min=1e-6)

        counted, zeros = is_labelled.float(), torch.zeros_like(self.weights)
        overlap, true = zeros.scatter_add(0, truth, right.exp() * counted), zeros.scatter_add(0, truth, counted)
        with torch.autocast(self.device.type, enabled=False):
            missed = 1 - 2 * overlap / (counted @ log_probs.exp() + true + 1)
        dice = (missed * (true > 0)).sum() / (true > 0).sum().clamp(min=1)
        return {"loss": cross_entropy + self.dice * dice, "cross_entropy": cross_entropy, "dice_loss": dice}

    def outputs(self, batch: Batch) -> Batch:
        logits, truth = self.net(batch["input"], batch.get("features")), batch["target"].flatten(1)
        answer = torch.where(truth == VOID, VOID, logits.argmax(dim=1).flatten(1))
        zeros, kinds = truth.new_zeros(len(truth), VOID + 1), (torch.where(answer == truth, truth, VOID), answer, truth)
        counts = torch.stack([zeros.scatter_add(1, some, torch.ones_like(some)) for some in kinds], dim=1)
        loss = self.terms(logits, batch["target"])["loss"].expand(len(truth))
        return {"counts": counts[..., : len(self.names)], "loss": loss}

    def scores(self, outputs: Batch) -> Scores:
        return scores_of(outputs["counts"].numpy(), self.names) | {"loss": outputs["loss"].double().mean().item()}

    def pictures(self) -> list[Sheet]:
        """Draw a row each of images, masks and answers."""
        data, codec = self.data.batched, self.spec.output
        images = data.inputs(rows := data.sample("val", 6), self.device)
        drawn = side_by_side(draw(data.codec, images), draw(codec, data.truth(rows)), draw(codec, self.net(images)))
        return [Sheet("masks", "Images, masks and answers", np.concatenate(np.stack(drawn or [], 1)), len(rows))]


class SegmenterDataModule(SegmenterData, TaskDataModule):
    """Serve images with their masks."""
