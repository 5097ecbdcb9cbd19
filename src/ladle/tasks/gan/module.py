"""Train a GAN."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from functools import cached_property, partial

import torch
from torch import Tensor

from ladle.console import log
from ladle.core import Losses, TaskModule
from ladle.data import Batch, Spec, Stream, chunk_size, of_stream
from ladle.evaluation.feature_spaces import InceptionSpace, feature_space
from ladle.evaluation.quality import SAMPLES, quality
from ladle.inference import Scores, noise
from ladle.report import Sheet, sheets
from ladle.settings import Fraction, Positive, Section, defaults
from ladle.tasks.gan.data import GanDataModule
from ladle.tasks.gan.net import GanNet
from ladle.tasks.gan.objectives import read_objective

DEFAULTS = defaults("task/gan")["task"]
GENERATOR, CRITIC = 0, 1
LEAST_PER_CLASS = 10
PROGRESS_TILES = 16


@contextlib.contextmanager
def frozen(net: torch.nn.Module) -> Iterator[None]:
    weights = [weight.requires_grad_(False) for weight in net.parameters() if weight.requires_grad]
    try:
        yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)


class GanModule(TaskModule):
    """`generator` is the one that trains. The one in `net` is its moving average, which is scored and saved."""

    monitors = {"frechet": -1, "precision": 1, "recall": 1}
    least_units = 2  # For batch norm.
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
    ) -> None:
        super().__init__(spec, {"lr": 1e-3, "beta1": 0.5} if optim is None else optim, schedule, augment, seed, monitor)
        self.objective = read_objective(objective)
        self.net = GanNet(self.spec, {"spectral_norm": self.objective.spectral_norm, **(net or {})})
        self.generator = copy.deepcopy(self.net.generator)
        self.net.generator.requires_grad_(False)
        self.critic_lr_scale, self.ema, self.fid, self.space = critic_lr_scale, ema, fid, feature_space(self.spec.codec)
        if fid:
            InceptionSpace(self.spec.codec)  # Fail before training if it cannot be loaded.

    def on_attach(self) -> None:
        classes = len(self.net.conditions)
        if classes and self.data.dataset.counts()["train"] < LEAST_PER_CLASS * classes:
            log.warning(f"The {classes:,} classes have few items each. net.conditional=false may give better samples.")

    @cached_property
    def extra_streams(self) -> Mapping[str, Stream]:
        """Other real items for each further update of the critic."""
        return {f"turn{turn}": self.main_stream.reshuffled(turn) for turn in range(2, self.objective.critic_steps + 1)}

    def on_net_loaded(self) -> None:
        self.generator.load_state_dict(self.net.generator.state_dict())

    def compilable(self) -> list[torch.nn.Module]:
        # A gradient penalty differentiates twice, which compiled code cannot.
        return [self.generator] if self.objective.penalty else [self.generator, self.net.discriminator]

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [
            self.optim.create(torch.nn.ModuleList([self.generator, self.own_losses]), self.groups),
            self.optim.create(self.net.discriminator, self.groups, self.critic_lr_scale, "critic_"),
        ]

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        steps = self.global_step - self.first_step + 1
        for turn in range(1, self.objective.critic_steps + 1):
            real = batch if turn == 1 or not self.is_attached else of_stream(batch, f"turn{turn}")
            critic = self.update(self.critic_losses, real, CRITIC, turn)
        with frozen(self.net.discriminator):
            generator = self.update(self.generator_losses, batch, GENERATOR)
        self.average_generator(steps)
        return {**generator, "critic_loss": critic["loss"]}

    def critic_losses(self, batch: Batch) -> Losses:
        objective, targets = self.objective, batch["target"]
        with torch.no_grad():
            both = self.augmented(torch.cat([batch["input"], self.fakes(targets)]))
        loss = objective.critic(*self.net.discriminator(both, targets.repeat(2)).chunk(2))
        if objective.penalty and self.global_step % objective.penalty_every == 0:
            roughness = objective.roughness(partial(self.steepness, targets), *both.chunk(2))
            loss = loss + objective.penalty * objective.penalty_every * roughness
        return {"loss": loss}

    def generator_losses(self, batch: Batch) -> Losses:
        critic, targets = self.net.discriminator, batch["target"]
        fake = critic(seen := self.augmented(made := self.fakes(targets)), targets)
        real = critic(self.augmented(batch["input"]), targets) if self.objective.generator_sees_real else fake
        return {"loss": self.objective.generator(real, fake), "output": made, "critic_input": seen, "verdict": fake}

    def fakes(self, targets: Tensor) -> Tensor:
        return self.generator(torch.randn(len(targets), self.net.code_size, device=self.device), targets).float()

    def steepness(self, targets: Tensor, items: Tensor) -> Tensor:
        items = items.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(self.net.discriminator(items, targets).sum(), items, create_graph=True)
        return (gradient * self.spread).square().flatten(1).sum(dim=1)

    @torch.no_grad()
    def average_generator(self, steps: int) -> None:
        decay = min(self.ema, steps / (steps + 9))  # So the first weights are soon forgotten.
        torch._foreach_lerp_(list(self.net.generator.parameters()), list(self.generator.parameters()), 1 - decay)
        if buffers := list(self.generator.buffers()):
            torch._foreach_copy_(list(self.net.generator.buffers()), buffers)

    def pictures(self) -> list[Sheet]:
        codes = next(noise(PROGRESS_TILES, self.net.code_size, 0, PROGRESS_TILES)).to(self.device)
        targets = torch.arange(PROGRESS_TILES, device=self.device) % max(1, len(self.net.conditions))
        samples = self.net.decode(codes, targets)
        return sheets("samples", "Samples from fixed noise", self.spec.codec, samples, PROGRESS_TILES)

    def values(self, batch: Batch) -> Batch:
        codes = torch.randn(len(batch["target"]), self.net.code_size, device=self.device)
        return {"output": self.net.decode(codes, batch["target"].clamp(min=0))}

    def outputs(self, batch: Batch) -> Batch:
        return {"features": self.space(batch["input"])}

    def scores(self, outputs: Batch) -> Scores:
        chosen = torch.randperm(len(outputs["index"]), generator=torch.Generator().manual_seed(0))[:SAMPLES]
        size, targets = chunk_size(self.spec.codec), outputs["target"][chosen].clamp(min=0)
        targets = targets[torch.arange(SAMPLES) % len(targets)].to(self.device)
        chunks = zip(noise(SAMPLES, self.net.code_size, 0, size), targets.split(size), strict=True)
        samples = torch.cat([self.space(self.net.decode(codes.to(self.device), wanted)) for codes, wanted in chunks])
        scores = quality(samples.cpu(), outputs["features"][chosen])
        if (
            scores["diversity"]
            < self.best_tracker.best.get("diversity", 0) / 2
            <= self.best_tracker.latest["diversity"]
        ):
            log.warning("The samples have lost half of their spread: the GAN may be collapsing. Try a lower optim.lr.")
        return scores
