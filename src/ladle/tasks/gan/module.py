"""Train a GAN."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ladle.console import log
from ladle.core.adversarial import (
    CRITIC,
    GENERATOR,
    USUAL_OPTIM,
    AdversarialModule,
    frozen,
    squared_grad_norm,
)
from ladle.core.data import TaskData
from ladle.core.datamodule import TaskDataModule
from ladle.core.module import Losses
from ladle.core.objectives import read_objective
from ladle.data import Spec
from ladle.evaluation.feature_spaces import InceptionSpace, Space, feature_space, pretrained_space
from ladle.evaluation.quality import SAMPLES, kid, quality
from ladle.inference import Scores, noise, pass_size
from ladle.nets import GenerativeNet
from ladle.report import Sheet, sheets
from ladle.settings import Fraction, NonNegative, Positive, Section, defaults
from ladle.tasks.gan.data import GanData
from ladle.tasks.gan.model import MONITORS
from ladle.tasks.gan.net import GanNet
from ladle.tasks.gan.variety import sameness
from ladle.tensors import Batch, of_stream

DEFAULTS = defaults("task/gan")["task"]
LEAST_PER_CLASS = 10
PROGRESS_TILES = 16
JUDGED = 128  # A validation judges this many samples and real items, as a judge costs far more than the generator.


class GanModule(AdversarialModule):
    """Train a generator to make items like the real ones from noise, and from a class if the data has labels."""

    build_net = staticmethod(GanNet)
    net_base = GenerativeNet
    monitors = MONITORS
    least_units = 2  # Batch norm needs at least two items.
    net: GanNet
    data: GanData

    def __init__(
        self,
        spec: Spec | Section,
        net: Section | None = None,
        objective: Section | None = None,
        optim: Section | None = None,
        schedule: Section | None = None,
        augment: Section | None = None,
        seed: int = 0,
        *,
        monitor: str = DEFAULTS["monitor"],
        critic_lr_scale: Positive = DEFAULTS["critic_lr_scale"],
        ema: Fraction = DEFAULTS["ema"],
        fid: bool = DEFAULTS["fid"],
        judge: str | None = DEFAULTS["judge"],
        variety: NonNegative = DEFAULTS["variety"],
    ) -> None:
        super().__init__(spec, USUAL_OPTIM if optim is None else optim, schedule, augment, seed, monitor)
        self.objective, self.critic_lr_scale, self.ema = read_objective(objective), critic_lr_scale, ema
        self.net = self.checked(
            self.build_net(self.spec, {"spectral_norm": self.objective.spectral_norm, **(net or {})})
        )
        self.generator = self.trainable_generator()
        self.judge, self.variety, self.space = judge, variety, feature_space(self.spec.codec)
        self._judged: dict[bytes, Tensor] = {}  # The judge's features of real items, by their rows.
        self._most_diverse = 0.0
        if fid:
            InceptionSpace(self.spec.codec)  # Fail before training if it cannot be loaded.
        if judge:
            pretrained_space(judge, self.spec.codec)  # Likewise.
            self.monitors = {"kid": -1, **self.monitors}

    def attach(self, data: TaskData) -> None:
        super().attach(data)
        classes = len(self.net.conditions)
        if classes and self.data.dataset.counts()["train"] < LEAST_PER_CLASS * classes:
            log.warning(f"The {classes:,} classes have few items each. net.conditional=false may give better samples.")

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        for turn in range(1, self.objective.critic_steps + 1):
            critic = self.update(self.critic_losses, of_stream(batch, f"turn{turn}") or batch, CRITIC, turn)
        with frozen(self.net.discriminator):
            generator = self.update(self.generator_losses, batch, GENERATOR)
        self.move_average()
        return {**generator, "critic_loss": critic["loss"]}

    def critic_losses(self, batch: Batch) -> Losses:
        critic, real, classes = self.net.discriminator, batch["input"], batch["target"]
        with torch.no_grad():
            both = self.augmented(torch.cat([real, self.fakes(batch)]))
        loss = self.objective.critic(*critic(both, classes.repeat(2)).chunk(2))
        slope = partial(squared_grad_norm, critic, self.spread, classes)
        return {"loss": loss + self.objective.penalty_at(self.global_step, slope, *both.chunk(2))}

    def generator_losses(self, batch: Batch) -> Losses:
        critic, real, classes = self.net.discriminator, batch["input"], batch["target"]
        verdict = critic(seen := self.augmented(made := self.fakes(batch)), classes)
        on_real = critic(self.augmented(real), classes) if self.objective.generator_sees_real else verdict
        losses = {
            "loss": self.objective.generator(on_real, verdict),
            "output": made,
            "critic_input": seen,
            "verdict": verdict,
        }
        if self.variety:
            losses["variety_loss"] = sameness(real, made, classes if self.net.conditions else torch.zeros_like(classes))
            losses["loss"] = losses["loss"] + self.variety * losses["variety_loss"]
        return losses

    def fakes(self, batch: Batch) -> Tensor:
        """Generate an item of the class of each real one."""
        codes = torch.randn(len(batch["target"]), self.net.code_size, device=self.device)
        return self.generator(codes, batch["target"]).float()

    def configure_optimizers(self) -> list[Optimizer]:
        return [
            self.optim.create(nn.ModuleList([self.generator, self.own_losses]), self.groups),
            self.optim.create(self.net.discriminator, self.groups, self.critic_lr_scale, "critic_"),
        ]

    def pictures(self) -> list[Sheet]:
        codes = next(noise(PROGRESS_TILES, self.net.code_size, 0, PROGRESS_TILES)).to(self.device)
        targets = torch.arange(PROGRESS_TILES, device=self.device) % max(1, len(self.net.conditions))
        samples = self.net.decode(codes, targets)
        return sheets(
            "samples", "Samples from fixed noise", self.spec.codec, samples, PROGRESS_TILES, shows_items=False
        )

    def values(self, batch: Batch) -> Batch:
        codes = torch.randn(len(batch["target"]), self.net.code_size, device=self.device)
        return {"output": self.net.decode(codes, batch["target"].clamp(min=0))}

    def outputs(self, batch: Batch) -> Batch:
        return {"features": self.space(batch["input"])}

    def scores(self, outputs: Batch) -> Scores:
        chosen = torch.randperm(len(outputs["index"]), generator=torch.Generator().manual_seed(0))[:SAMPLES]
        targets = outputs["target"][chosen].clamp(min=0)
        scores = quality(self._sampled(self.space, SAMPLES, targets), outputs["features"][chosen])
        if self.judge and hasattr(self, "data"):
            space, rows = pretrained_space(self.judge, self.spec.codec), outputs["index"][chosen[:JUDGED]].numpy()
            if (key := rows.tobytes()) not in self._judged:
                self._judged[key] = space(self.data.dataset.inputs(rows, self.device)).cpu()
            scores["kid"] = kid(self._sampled(space, JUDGED, targets), self._judged[key]).value
        self._most_diverse = max(self._most_diverse, before := self.val_scores.get("diversity", 0.0))
        if scores["diversity"] < self._most_diverse / 2 <= before:
            log.warning("The samples have lost half of their spread: the GAN may be collapsing. Try a lower optim.lr.")
        return scores

    def _sampled(self, space: Space, count: int, targets: Tensor) -> Tensor:
        """Return the features of samples from fixed noise, which take these classes in turn."""
        size = pass_size(self.spec.codec, self.device)
        targets = targets[torch.arange(count) % len(targets)].to(self.device)
        chunks = zip(noise(count, self.net.code_size, 0, size), targets.split(size), strict=True)
        return torch.cat([space(self.net.decode(codes.to(self.device), wanted)) for codes, wanted in chunks]).cpu()


class GanDataModule(GanData, TaskDataModule):
    """Serve items with or without classes."""
