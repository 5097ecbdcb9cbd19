"""Train an autoencoder."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.console import log
from ladle.core.datamodule import TaskDataModule
from ladle.core.module import Losses, TaskModule
from ladle.data import Images, Spec
from ladle.data.codecs.image.masks import MaskCodec
from ladle.errors import LadleError
from ladle.evaluation.feature_spaces import InceptionSpace
from ladle.inference import Scores
from ladle.report import Sheet, draw, side_by_side
from ladle.settings import Fraction, NonNegative, Section, Share, choose, defaults
from ladle.tasks.autoencoder.data import AutoencoderData
from ladle.tasks.autoencoder.net import AutoencoderNet, Reconstructor, build_net
from ladle.tasks.autoencoder.scores import MONITORS, code_scores, error_scores, measures, wanted
from ladle.tensors import Batch

DEFAULTS = defaults("task/autoencoder")["task"]
DISTANCES = {"mse": torch.square, "l1": torch.abs, "bce": None}


class AutoencoderModule(TaskModule):
    """Train an encoder and a decoder to give back their input, or its target image. A VAE adds the KL term."""

    build_net = staticmethod(build_net)
    net_base = Reconstructor
    monitors = MONITORS
    least_units = 2  # For batch norm.
    scored_keys = ("index",)  # A whole split of target images would fill the memory.
    net: Reconstructor
    total_steps: float = 0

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
        monitor: str = DEFAULTS["monitor"],
        noise: NonNegative = DEFAULTS["noise"],
        beta: NonNegative = DEFAULTS["beta"],
        kl_warmup: Fraction = DEFAULTS["kl_warmup"],
        false_alarm_rate: Share = DEFAULTS["false_alarm_rate"],
        fid: bool = DEFAULTS["fid"],
    ) -> None:
        super().__init__(spec, optim, schedule, augment, seed, monitor)
        self.net = self.checked(self.build_net(self.spec, net or {}))
        self.distance, _ = choose(DISTANCES, "loss", loss, "task/autoencoder")
        if self.distance is None and self.spec.codec.layout != "planes":
            raise LadleError("loss=bce needs values from 0 to 1, as images have. Use loss=mse or loss=l1.")
        self.noise, self.beta, self.kl_warmup = noise, beta, kl_warmup
        if fid and not self.net.variational:
            log.warning("task.fid scores samples, so it has no effect without net.variational=true.")
        elif fid:
            InceptionSpace(self.spec.codec)  # Fail before training if it cannot be loaded.
        self.has_target_images = isinstance(self.spec.target, Images)
        self.has_masks = isinstance(self.spec.output, MaskCodec)
        if self.has_masks:
            self.monitors = self.monitors | {"iou": 1}

    @property
    def monitor(self) -> str:
        if self.asked_monitor != "auto":
            return super().monitor
        if self.has_target_images:
            return "iou" if self.has_masks else "mse"
        # `mse` would favour a VAE that is still in its warm-up.
        return "loss" if self.noise or self.net.variational or self.distance is not torch.square else "mse"

    def compilable(self) -> list[torch.nn.Module]:
        net = self.net
        return [net.encoder, net.decoder.layers] if isinstance(net, AutoencoderNet) else list(net.children())

    def forward(self, inputs: Tensor) -> Tensor:
        return self.net(inputs)

    def on_train_start(self) -> None:
        self.total_steps = self.trainer.estimated_stepping_batches

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        return self.update(self.losses, batch)

    def losses(self, batch: Batch) -> Losses:
        step, total = self.global_step - self.first_step, self.total_steps - self.first_step
        warm = min(1.0, step / max(1.0, self.kl_warmup * total))
        if self.has_target_images:
            clean, truth = self.augment.pair(batch["input"], batch["target"], self.has_masks, self.spread)
        else:
            clean = truth = self.augmented(batch["input"])
        terms = self.terms(clean, truth, self.beta * warm)
        return {name: values.mean() if values.ndim == 1 else values for name, values in terms.items()}

    def terms(self, clean: Tensor, truth: Tensor, beta: float) -> Losses:
        """Return each item's terms. With `beta` 1 and `loss=bce`, the loss is the ELBO over the number of values."""
        logits, terms = self.net.run(seen := self.corrupted(clean), draw=True)
        output = self.net.finish(logits := logits.float())
        if self.distance is None:
            mismatch = F.binary_cross_entropy_with_logits(logits, truth.clamp(0, 1), reduction="none")
        else:
            mismatch = self.distance((output - truth) / self.net.unit)
        loss = mismatch.flatten(1).mean(dim=1)
        if self.net.variational:
            terms["reconstruction"], loss = loss, loss + beta * terms["kl"] / math.prod(self.spec.shape)
        return {"loss": loss, "input": seen, "output": output, "target": truth, **terms}

    def corrupted(self, clean: Tensor) -> Tensor:
        return clean + self.noise * self.net.unit * torch.randn_like(clean) if self.noise else clean

    def pictures(self) -> list[Sheet]:
        """Draw a row each of inputs, targets and outputs."""
        data = self.data.dataset
        seen = self.corrupted(data.inputs(rows := data.sample("val", 16), self.device))
        made = data.spec.output
        if not (
            drawn := side_by_side(draw(data.codec, seen), draw(made, wanted(data, rows)), draw(made, self.net(seen)))
        ):
            return []
        return [Sheet("reconstructions", "Reconstructions", np.concatenate(np.stack(drawn, 1)), len(rows))]

    def values(self, batch: Batch) -> Batch:
        truth = batch["target" if self.has_target_images else "input"]
        return self.terms(batch["input"], truth, self.beta)

    def outputs(self, batch: Batch) -> Batch:
        terms = self.values(batch)
        output = self.net(batch["input"]) if self.noise or self.net.variational else terms["output"]
        found = measures(output, terms["target"], self.spec.output)
        return found | {name: terms[name] for name in ("loss", "code", "kl") if name in terms}

    def scores(self, outputs: Batch) -> Scores:
        scores = error_scores(outputs) | {"loss": outputs["loss"].double().mean().item()}
        return scores | (code_scores(outputs["code"], outputs["kl"]) if self.net.variational else {})


class AutoencoderDataModule(AutoencoderData, TaskDataModule):
    """Serve items with or without labels, or with target images."""
