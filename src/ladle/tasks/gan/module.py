"""Train a GAN."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.console import log
from ladle.core import Losses
from ladle.core.adversarial.module import AdversarialModule
from ladle.data import Batch, Spec
from ladle.evaluation.feature_spaces import InceptionSpace, Space, feature_space, pretrained_space
from ladle.evaluation.quality import SAMPLES, kid, quality
from ladle.inference import Scores, noise, pass_size
from ladle.report import Sheet, sheets
from ladle.settings import Fraction, NonNegative, Positive, Section, defaults
from ladle.tasks.gan.data import GanDataModule
from ladle.tasks.gan.net import GanNet

DEFAULTS = defaults("task/gan")["task"]
LEAST_PER_CLASS = 10
PROGRESS_TILES = 16
JUDGED = 128  # Samples, and real items, in a validation. A pretrained judge costs far more than the generator.


def _entropies(items: Tensor, classes: Tensor) -> Tensor:
    """Estimates, up to scale: the mean log distance from each item to the nearest other, of its class if there is one.

    Images get a second one with each channel standardised, since mere changes of light would satisfy the first.
    """
    views = torch.stack([items, F.instance_norm(items)] if items.ndim == 4 else [items]).flatten(2)
    is_other = ~torch.eye(len(items), dtype=torch.bool, device=items.device)
    is_peer = is_other & (classes[:, None] == classes)
    is_compared = torch.where(is_peer.any(dim=1, keepdim=True), is_peer, is_other)
    return (torch.cdist(views, views).masked_fill(~is_compared, torch.inf).amin(dim=2) + 1e-6).log().mean(dim=1)


class GanModule(AdversarialModule):
    monitors = {"frechet": -1, "precision": 1, "recall": 1}
    least_units = 2  # For batch norm.
    build_net = GanNet
    net: GanNet
    data: GanDataModule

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
        super().__init__(spec, net, objective, optim, schedule, augment, seed, monitor, critic_lr_scale, ema)
        self.fid, self.judge, self.variety, self.space = fid, judge, variety, feature_space(self.spec.codec)
        self._judged: dict[bytes, Tensor] = {}  # The judge's features of real items, by their rows.
        if fid:
            InceptionSpace(self.spec.codec)  # Fail before training if it cannot be loaded.
        if judge:
            pretrained_space(judge, self.spec.codec)  # Likewise.
            self.monitors = {"kid": -1, **self.monitors}

    def on_attach(self) -> None:
        classes = len(self.net.conditions)
        if classes and self.data.dataset.counts()["train"] < LEAST_PER_CLASS * classes:
            log.warning(f"The {classes:,} classes have few items each. net.conditional=false may give better samples.")

    def fakes(self, batch: Batch) -> Tensor:
        codes = torch.randn(len(batch["target"]), self.net.code_size, device=self.device)
        return self.generator(codes, batch["target"]).float()

    def generator_losses(self, batch: Batch) -> Losses:
        losses = super().generator_losses(batch)
        if not self.variety:
            return losses
        # A critic sees one item at a time, so it is slow to notice that all are alike.
        classes = batch["target"] if self.net.conditions else torch.zeros_like(batch["target"])
        sameness = (_entropies(batch["input"], classes) - _entropies(losses["output"], classes)).relu().sum()
        return losses | {"loss": losses["loss"] + self.variety * sameness, "variety_loss": sameness}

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
        if self.judge and self.is_attached:
            space, rows = pretrained_space(self.judge, self.spec.codec), outputs["index"][chosen[:JUDGED]].numpy()
            if (key := rows.tobytes()) not in self._judged:
                self._judged[key] = space(self.data.dataset.inputs(rows, self.device)).cpu()
            scores["kid"] = kid(self._sampled(space, JUDGED, targets), self._judged[key]).value
        best, latest = self.best_tracker.best, self.best_tracker.latest
        if best and scores["diversity"] < best["diversity"] / 2 <= latest["diversity"]:
            log.warning("The samples have lost half of their spread: the GAN may be collapsing. Try a lower optim.lr.")
        return scores

    def _sampled(self, space: Space, count: int, targets: Tensor) -> Tensor:
        """The features of samples from fixed noise, which take these classes in turn."""
        size = pass_size(self.spec.codec, self.device)
        targets = targets[torch.arange(count) % len(targets)].to(self.device)
        chunks = zip(noise(count, self.net.code_size, 0, size), targets.split(size), strict=True)
        return torch.cat([space(self.net.decode(codes.to(self.device), wanted)) for codes, wanted in chunks]).cpu()
