"""Train an autoencoder."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.core.module import Losses, TaskModule
from ladle.data.batches import Batch
from ladle.data.spec import Spec
from ladle.errors import LadleError
from ladle.inference.model import Scores
from ladle.nets.feature_spaces import InceptionSpace
from ladle.report.figures import Sheet
from ladle.report.sheet import sheets
from ladle.settings import Fraction, NonNegative, Section, Share, choose
from ladle.tasks.autoencoder.net import AutoencoderNet, kl_divergence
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
        self.net = AutoencoderNet(self.spec, {"name": "conv" if len(self.spec.shape) == 3 else "mlp", **(net or {})})
        self.distance, _ = choose(DISTANCES, "loss", loss or {"name": "mse"})
        if self.distance is None and not self.spec.bounded:
            raise LadleError("loss=bce needs values from 0 to 1, as images have. Use loss=mse or loss=l1.")
        self.noise, self.beta, self.kl_warmup = noise, beta, kl_warmup
        self.false_alarm_rate, self.fid = false_alarm_rate, fid
        if fid:
            InceptionSpace(self.spec)  # If it cannot be had, say so before training.
        if noise or self.net.variational or self.distance is not torch.square:
            self.default_monitor = "loss"  # `mse` would favour a VAE that is still in its warm-up.

    def compilable(self) -> list[torch.nn.Module]:
        return [self.net.encoder, self.net.decoder.layers]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.net(inputs)

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        return self.update(self.losses, batch)

    def losses(self, batch: Batch) -> Losses:
        warm = min(1.0, self.global_step / max(1.0, self.kl_warmup * self.total_steps))
        terms = self.terms(self.augmented(batch["input"]), self.beta * warm)
        return {name: values.mean() if values.ndim == 1 else values for name, values in terms.items()}

    def terms(self, clean: Tensor, beta: float) -> Losses:
        """For each item. The loss is per value, so `beta` 1 with `loss=bce` is the ELBO over the number of values."""
        seen = self.corrupted(clean)
        codes, log_variance = self.net.posterior(seen)
        drawn = codes + (log_variance / 2).exp() * torch.randn_like(codes) if self.net.variational else codes
        logits = self.net.decoder.logits(drawn).float()
        output = self.net.decoder.finish(logits)
        if self.distance is None:
            mismatch = F.binary_cross_entropy_with_logits(logits, clean.clamp(0, 1), reduction="none")
        else:
            mismatch = self.distance((output - clean) / self.net.unit)
        terms = {
            "loss": mismatch.flatten(1).mean(dim=1),
            "input": seen,
            "code": codes,
            "output": output,
            "target": clean,
        }
        if self.net.variational:
            kl = kl_divergence(codes, log_variance)
            terms |= {
                "loss": terms["loss"] + beta * kl / math.prod(self.spec.shape),
                "reconstruction": terms["loss"],
                "kl": kl,
            }
        return terms

    def corrupted(self, clean: Tensor) -> Tensor:
        return clean + self.noise * self.net.unit * torch.randn_like(clean) if self.noise else clean

    def pictures(self) -> list[Sheet]:
        """A row each of inputs, outputs and targets."""
        clean = self.data.dataset.inputs(self.data.dataset.sample("val", 16), self.device)
        seen = self.corrupted(clean)
        return sheets(
            "reconstructions", "Reconstructions", self.spec, torch.cat([seen, self.net(seen), clean]), len(clean)
        )

    def outputs(self, batch: Batch) -> Batch:
        inputs = batch["input"]
        terms = self.terms(inputs, self.beta)
        mse = terms["loss"] if self.default_monitor == "mse" else self.net.score(inputs)
        return {"mse": mse, **{name: terms[name] for name in ("loss", "code", "kl") if name in terms}}

    def scores(self, outputs: Batch) -> Scores:
        scores = {name: outputs[name].double().mean().item() for name in ("mse", "loss")}
        return scores | (code_scores(outputs["code"], outputs["kl"]) if self.net.variational else {})
