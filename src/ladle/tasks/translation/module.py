"""Train translation in the manner of CycleGAN (Zhu et al., 2017): look like the other set, and find the way back."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.core import Losses
from ladle.core.adversarial.module import AdversarialModule
from ladle.data import Batch, Spec
from ladle.evaluation.feature_spaces import pretrained_space
from ladle.inference import Chunker, Scores, pass_size
from ladle.report import Sheet
from ladle.settings import Fraction, NonNegative, Positive, Section, defaults
from ladle.tasks.translation.data import TranslationDataModule
from ladle.tasks.translation.figures import round_trips
from ladle.tasks.translation.net import TranslationNet
from ladle.tasks.translation.scores import TranslationScorer

DEFAULTS = defaults("task/translation")["task"]
JUDGED = 96  # Images of each domain, in a validation.


class TranslationModule(AdversarialModule):
    monitors = {"kid": -1, "structure": 1}
    build_net = TranslationNet
    net: TranslationNet
    data: TranslationDataModule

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
        super().__init__(spec, net, objective, optim, schedule, augment, seed, monitor, critic_lr_scale, ema)
        self.cycle, self.judge = cycle, judge
        self._scorers: dict[bytes, TranslationScorer] = {}  # By their rows.
        if judge:
            pretrained_space(judge, self.spec.codec)  # Fail before training if it cannot be loaded.

    def reals(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return torch.cat([batch["input"], batch["other/input"]]), torch.cat([batch["target"], batch["other/target"]])

    def fakes(self, batch: Batch) -> Tensor:
        return torch.cat([self.generator(batch["other/input"], 0), self.generator(batch["input"], 1)])

    def generator_losses(self, batch: Batch) -> Losses:
        losses = super().generator_losses(batch)
        as_first, as_second = losses["output"].chunk(2)
        back = torch.cat([self.generator(as_second, 0), self.generator(as_first, 1)])
        cycle = F.l1_loss(back, self.reals(batch)[0])
        return losses | {"loss": losses["loss"] + self.cycle * cycle, "cycle_loss": cycle}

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
