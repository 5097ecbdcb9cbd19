"""Train an autoencoder."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.core.module import Losses, TaskModule
from ladle.data.spec import Spec
from ladle.data.streams.batches import Batch
from ladle.errors import LadleError
from ladle.evaluation.feature_spaces import InceptionSpace
from ladle.inference.model import Scores
from ladle.report.figures import Sheet
from ladle.report.sheet import side_by_side
from ladle.settings import Fraction, NonNegative, Section, Share, choose
from ladle.tasks.autoencoder.dense import dense_scores, measures
from ladle.tasks.autoencoder.net import build_net
from ladle.tasks.autoencoder.scores import code_scores

DISTANCES = {"mse": torch.square, "l1": torch.abs, "bce": None}


class AutoencoderModule(TaskModule):
    monitors = {"mse": -1, "loss": -1}
    least_units = 2  # For batch norm.

    def __init__(
        self,
        spec: Spec | Section,
        net: Section | None = None,
        loss: Section | None = None,
        optim: Section | None = None,
        schedule: Section | None = None,
        augment: Section | None = None,
        seed: int = 0,
        *,
        monitor: str = "auto",
        noise: NonNegative = 0.0,
        beta: NonNegative = 1.0,
        kl_warmup: Fraction = 0.2,
        false_alarm_rate: Share = 0.05,
        fid: bool = False,
    ) -> None:
        super().__init__(spec, optim, schedule, augment, seed, monitor)
        self.net = build_net(self.spec, {"name": "conv" if len(self.spec.shape) == 3 else "mlp", **(net or {})})
        self.distance, _ = choose(DISTANCES, "loss", loss or {"name": "mse"})
        if self.distance is None and not self.spec.bounded:
            raise LadleError("loss=bce needs values from 0 to 1, as images have. Use loss=mse or loss=l1.")
        self.noise, self.beta, self.kl_warmup = noise, beta, kl_warmup
        self.false_alarm_rate, self.fid = false_alarm_rate, fid
        if fid:
            InceptionSpace(self.spec)  # Fail before training if it cannot be loaded.
        if noise or self.net.variational or self.distance is not torch.square:
            self.default_monitor = "loss"  # `mse` would favour a VAE that is still in its warm-up.
        if self.spec.target:
            self.monitors = self.monitors | ({} if self.spec.target.continuous else {"iou": 1})
            self.default_monitor = "mse" if self.spec.target.continuous else "iou"

    def compilable(self) -> list[torch.nn.Module]:
        return [self.net.encoder, self.net.decoder.layers] if hasattr(self.net, "decoder") else [self.net.body]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.net(inputs)

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        return self.update(self.losses, batch)

    def losses(self, batch: Batch) -> Losses:
        step, total = self.global_step - self.first_step, self.total_steps - self.first_step
        warm = min(1.0, step / max(1.0, self.kl_warmup * total))
        if self.spec.target:
            clean, wanted = self.augment.pair(
                batch["input"], batch["dense"], not self.spec.target.continuous, self.spread
            )
        else:
            clean = wanted = self.augmented(batch["input"])
        terms = self.terms(clean, wanted, self.beta * warm)
        return {name: values.mean() if values.ndim == 1 else values for name, values in terms.items()}

    def terms(self, clean: Tensor, wanted: Tensor, beta: float) -> Losses:
        """For each item. The loss is per value, so `beta` 1 with `loss=bce` is the ELBO over the number of values."""
        logits, terms = self.net.run(seen := self.corrupted(clean), draw=True)
        output = self.net.finish(logits := logits.float())
        if self.distance is None:
            mismatch = F.binary_cross_entropy_with_logits(logits, wanted.clamp(0, 1), reduction="none")
        else:
            mismatch = self.distance((output - wanted) / self.net.unit)
        loss = mismatch.flatten(1).mean(dim=1)
        if self.net.variational:
            terms["reconstruction"], loss = loss, loss + beta * terms["kl"] / math.prod(self.spec.shape)
        return {"loss": loss, "input": seen, "output": output, "target": wanted, **terms}

    def corrupted(self, clean: Tensor) -> Tensor:
        return clean + self.noise * self.net.unit * torch.randn_like(clean) if self.noise else clean

    def pictures(self) -> list[Sheet]:
        """A row each of inputs, targets and outputs."""
        data = self.data.dataset
        seen = self.corrupted(data.inputs(rows := data.sample("val", 16), self.device))
        made = data.spec.output
        drawn = side_by_side(data.spec.draw(seen), made.draw(data.wanted(rows)), made.draw(self.net(seen)))
        return (
            [Sheet("reconstructions", "Reconstructions", np.concatenate(np.stack(drawn, 1)), len(rows))]
            if drawn
            else []
        )

    def values(self, batch: Batch) -> Batch:
        return self.terms(batch["input"], batch.get("dense", batch["input"]), self.beta)

    def outputs(self, batch: Batch) -> Batch:
        terms = self.values(batch)
        output = self.net(batch["input"]) if self.noise or self.net.variational else terms["output"]
        found = measures(output / self.net.unit, terms["target"] / self.net.unit, self.spec.output)
        return found | {name: terms[name] for name in ("loss", "code", "kl") if name in terms}

    def scores(self, outputs: Batch) -> Scores:
        scores = dense_scores(outputs) | {"loss": outputs["loss"].double().mean().item()}
        return scores | (code_scores(outputs["code"], outputs["kl"]) if self.net.variational else {})
