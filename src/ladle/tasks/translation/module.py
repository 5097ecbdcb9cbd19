"""Train translation in the manner of CycleGAN (Zhu et al., 2017): look like the other set, and find the way back."""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from ladle.core.adversarial import (
    CRITIC,
    GENERATOR,
    USUAL_OPTIM,
    AdversarialModule,
    frozen,
    squared_grad_norm,
)
from ladle.core.datamodule import TaskDataModule
from ladle.core.module import Losses
from ladle.core.objectives import read_objective
from ladle.data import Spec
from ladle.evaluation.feature_spaces import pretrained_space
from ladle.inference import Chunker, Scores, pass_size
from ladle.report import Sheet
from ladle.settings import Fraction, NonNegative, Positive, Section, defaults
from ladle.tasks.translation.data import TranslationData
from ladle.tasks.translation.figures import round_trips
from ladle.tasks.translation.net import TranslationNet
from ladle.tasks.translation.scores import MONITORS, TranslationScorer
from ladle.tensors import Batch, of_stream

DEFAULTS = defaults("task/translation")["task"]
JUDGED = 96  # Images of each domain, in a validation.


class TranslationModule(AdversarialModule):
    """Train one generator for both directions, against a critic of each set and with a cycle loss."""

    build_net = staticmethod(TranslationNet)
    monitors = MONITORS
    net: TranslationNet
    data: TranslationData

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
        cycle: NonNegative = DEFAULTS["cycle"],
        judge: str | None = DEFAULTS["judge"],
    ) -> None:
        objective = {"name": "hinge", **(objective or {})}
        super().__init__(spec, USUAL_OPTIM if optim is None else optim, schedule, augment, seed, monitor)
        self.objective, self.critic_lr_scale, self.ema = read_objective(objective), critic_lr_scale, ema
        self.net = self.build_net(self.spec, {"spectral_norm": self.objective.spectral_norm, **(net or {})})
        self.generator = self.trainable_generator()
        self.cycle, self.judge = cycle, judge
        self._scorers: dict[bytes, TranslationScorer] = {}  # By their rows.
        if judge:
            pretrained_space(judge, self.spec.codec)  # Fail before training if it cannot be loaded.

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        for turn in range(1, self.objective.critic_steps + 1):
            critic = self.update(self.critic_losses, of_stream(batch, f"turn{turn}") or batch, CRITIC, turn)
        with frozen(self.net.discriminator):
            generator = self.update(self.generator_losses, batch, GENERATOR)
        self.move_average()
        return {**generator, "critic_loss": critic["loss"]}

    def critic_losses(self, batch: Batch) -> Losses:
        critic, (real, classes) = self.net.discriminator, self.reals(batch)
        with torch.no_grad():
            both = self.augmented(torch.cat([real, self.fakes(batch)]))
        loss = self.objective.critic(*critic(both, classes.repeat(2)).chunk(2))
        slope = partial(squared_grad_norm, critic, self.spread, classes)
        return {"loss": loss + self.objective.penalty_at(self.global_step, slope, *both.chunk(2))}

    def generator_losses(self, batch: Batch) -> Losses:
        critic, (real, classes) = self.net.discriminator, self.reals(batch)
        verdict = critic(seen := self.augmented(made := self.fakes(batch)), classes)
        on_real = critic(self.augmented(real), classes) if self.objective.generator_sees_real else verdict
        losses = {
            "loss": self.objective.generator(on_real, verdict),
            "output": made,
            "critic_input": seen,
            "verdict": verdict,
        }
        as_first, as_second = made.chunk(2)
        cycle = F.l1_loss(torch.cat([self.generator(as_second, 0), self.generator(as_first, 1)]), real)
        return losses | {"loss": losses["loss"] + self.cycle * cycle, "cycle_loss": cycle}

    def reals(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the images of both sets, and which set each is of."""
        return torch.cat([batch["input"], batch["other/input"]]), torch.cat([batch["target"], batch["other/target"]])

    def fakes(self, batch: Batch) -> Tensor:
        return torch.cat([self.generator(batch["other/input"], 0), self.generator(batch["input"], 1)])

    def configure_optimizers(self) -> list[Optimizer]:
        return [
            self.optim.create(nn.ModuleList([self.generator, self.own_losses]), self.groups),
            self.optim.create(self.net.discriminator, self.groups, self.critic_lr_scale, "critic_"),
        ]

    def pictures(self) -> list[Sheet]:
        return [round_trips(self.net.generator, self.data.dataset, "val", 4, self.device)]

    def values(self, batch: Batch) -> Batch:
        is_first = (batch["target"] == 0)[:, None, None, None]
        as_first, as_second = (self.net.generator(batch["input"], to) for to in (0, 1))
        return {"output": torch.where(is_first, as_second, as_first)}

    def outputs(self, batch: Batch) -> Batch:
        return {}  # Only a sample is scored, since a pretrained judge is slow.

    def scores(self, outputs: Batch) -> Scores:
        if len(outputs["index"]) < len(self.data.dataset.rows("test" if self.trainer.testing else "val")):
            return {}  # Lightning's sanity check, or a limit on batches, may leave only one of the sets.
        rows, codec = np.random.default_rng(0).permutation(outputs["index"].numpy()), self.spec.codec
        if (key := rows.tobytes()) not in self._scorers:
            judge = pretrained_space(self.judge, codec) if self.judge else None
            apply = Chunker(self.device, pass_size(codec, self.device))
            self._scorers[key] = TranslationScorer(self.data.dataset, rows, JUDGED, judge, apply)
        scores, _ = self._scorers[key](self.net.generator)
        return {name: scores[name] for name in ("kid", "structure")}


class TranslationDataModule(TranslationData, TaskDataModule):
    """Serve two unpaired sets of images."""
