"""Flow matching (Lipman et al., 2023), made from `ladle fork gan/fashion_mnist`.

A net learns the velocity along straight paths from noise to images, and a sample follows that field from its code.
There is no critic. `ladle sample`, the scores and the report are the GAN's.
"""

import math
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from ladle import Batch, GanModule, GenerativeNet, Losses, Spec

CONTEXT = 64  # This many numbers tell each block the time and the class.


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.condition = nn.GroupNorm(8, width), nn.Linear(CONTEXT, 2 * width)
        self.first, self.second = nn.Conv2d(width, width, 3, padding=1), nn.Conv2d(width, width, 1)

    def forward(self, maps: Tensor, context: Tensor) -> Tensor:
        gain, shift = self.condition(context)[..., None, None].chunk(2, dim=1)
        return maps + self.second(F.silu(self.first(self.norm(maps)) * (1 + gain) + shift))


class Velocity(nn.Module):
    """A small U-Net, which works at a half and at a quarter of an image's size."""

    def __init__(self, channels: int, classes: int, width: int) -> None:
        super().__init__()
        self.time, self.label = nn.Linear(16, CONTEXT), nn.Embedding(max(1, classes), CONTEXT)
        self.stem, self.head = nn.Conv2d(channels, width, 4, 2, 1), nn.ConvTranspose2d(width, channels, 4, 2, 1)
        self.down, self.up = nn.Conv2d(width, 2 * width, 2, 2), nn.ConvTranspose2d(2 * width, width, 2, 2)
        self.before, self.after = Block(width), Block(width)
        self.middle = nn.ModuleList(Block(2 * width) for _ in range(3))

    def forward(self, images: Tensor, times: Tensor, classes: Tensor) -> Tensor:
        waves = torch.cos(times[:, None] * math.pi * torch.arange(16, device=times.device))
        context = F.silu(self.time(waves) + self.label(classes))
        half = self.before(self.stem(images), context)
        quarter = self.down(half)
        for block in self.middle:
            quarter = block(quarter, context)
        return self.head(self.after(half + self.up(quarter), context)).float()


class FlowNet(GenerativeNet):
    def __init__(self, spec: Spec, section: Mapping[str, int]) -> None:
        super().__init__()
        self.shape, self.code_size, self.steps = spec.shape, math.prod(spec.shape), section["steps"]
        self.conditions = spec.classes if section["conditional"] else ()
        self.generator = Velocity(spec.shape[0], len(self.conditions), section["width"])

    def decode(self, codes: Tensor, targets: Tensor | None = None) -> Tensor:
        """Follow the field from noise at time 0 to an image at time 1, by the two-step Adams-Bashforth method."""
        images, ones = codes.unflatten(1, self.shape), torch.ones_like(codes[:, 0])
        classes, previous = targets if self.conditions else 0 * ones.long(), None
        for step in range(self.steps):
            velocity = self.generator(images, ones * step / self.steps, classes)
            images = images + (velocity if previous is None else 1.5 * velocity - 0.5 * previous) / self.steps
            previous = velocity
        return (images.clamp(-1, 1) + 1) / 2


class FlowMatching(GanModule):
    """`self.generator` is trained. The one in `self.net` is its moving average, which is scored and saved."""

    build_net = FlowNet

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        losses = self.update(self.losses, batch)
        self.move_average()
        return losses

    def losses(self, batch: Batch) -> Losses:
        images = 2 * self.augmented(batch["input"]) - 1
        noise, times = torch.randn_like(images), torch.rand(len(images), device=self.device)
        classes = batch["target"] if self.net.conditions else torch.zeros_like(batch["target"])
        velocity = self.generator(noise.lerp(images, times[:, None, None, None]), times, classes)
        return {"loss": F.mse_loss(velocity, images - noise)}

    def configure_optimizers(self) -> Optimizer:
        return self.optim.create(self.generator, self.groups)
