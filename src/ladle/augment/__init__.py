"""Random changes to a whole batch, on its device. Each item gets its own draw, and gradients pass through."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Self

import numpy as np
import torch
import torch.nn.functional as F
from annotated_types import Gt, Le
from torch import Tensor

from ladle.augment.own import OwnTransform
from ladle.augment.typos import KINDS, Kind, mistype
from ladle.data.codecs import Codec
from ladle.data.items import Array
from ladle.errors import LadleError, listed
from ladle.settings import Fraction, NonNegative, Probability, Section, build, defaults
from ladle.tensors import prepare
from ladle.tensors.transfer import send
from ladle.user_code import TARGET

OFF = defaults("augment/none")
GEOMETRY = "flip", "shift", "rotate", "shear", "scale", "crop"
# The keys of `augment` that make sense for each modality.
SUITED = {
    "image": [*GEOMETRY, "brightness", "contrast", "saturation", "hue", "erase", "noise", "mixup", "cutmix"],
    "sound": ["time_shift", "time_mask", "frequency_mask", "noise", "mixup"],
    "text": ["typos", "typo_kinds"],
    "vector": ["noise", "mixup"],
    "embedding": ["noise", "mixup"],
}


@dataclass(frozen=True, kw_only=True)
class Augment:
    """The `augment` section. `conf/augment/none.yaml` explains each key, and has the value that turns it off."""

    own: OwnTransform | None = field(kw_only=False)  # With the user's transform, all the keys are off.
    flip: bool
    shift: Fraction
    rotate: NonNegative
    shear: NonNegative
    scale: Fraction
    crop: Annotated[float, Gt(0), Le(1)]
    brightness: Fraction
    contrast: Fraction
    saturation: Probability
    hue: Probability
    erase: Probability
    noise: NonNegative
    mixup: NonNegative
    cutmix: NonNegative
    time_shift: Fraction
    time_mask: Fraction
    frequency_mask: Fraction
    typos: Probability
    typo_kinds: list[Kind] | None

    @classmethod
    def read(cls, section: Section | None) -> Self:
        if section and TARGET in section:
            return build(cls, "augment", OFF, OwnTransform(section))
        return build(cls, "augment", {**OFF, **(section or {})}, None)

    @property
    def active(self) -> list[str]:
        return [TARGET] if self.own else [name for name, off in OFF.items() if getattr(self, name) != off]

    def check(self, codec: Codec) -> None:
        if codec.plain is not codec and self.active:
            raise LadleError(f"A pretrained encoder of {codec.modality} takes no augmentation. Use augment=none.")
        if self.own:
            self.own.try_on(prepare(codec, torch.from_numpy(np.stack([codec.blank()] * 4))), codec.modality == "image")
        elif unfit := [f"augment.{name}" for name in self.active if name not in SUITED[codec.modality]]:
            raise LadleError(
                f"{listed(unfit)} cannot be used on {codec.modality}s, which this data is. Use augment=none."
            )

    def __call__(self, batch: Tensor, std: Tensor | float = 1.0) -> Tensor:
        return self.own(batch)[0] if self.own else self._altered(self._moved(batch), std)

    def pair(self, batch: Tensor, targets: Tensor, are_masks: bool, std: Tensor) -> tuple[Tensor, Tensor]:
        """Images and their dense targets move alike, and masks without blending. Only the images change otherwise."""
        if self.own:
            batch, targets = self.own(batch, targets)
            return batch, targets
        both = self._moved(torch.cat([batch, targets], dim=1), exact=targets.shape[1] if are_masks else 0)
        return self._altered(both[:, : batch.shape[1]], std), both[:, batch.shape[1] :]

    def with_classes(self, batch: Tensor, masks: Tensor, count: int, void: int, std: Tensor) -> tuple[Tensor, Tensor]:
        """Like `pair`, for masks of class numbers. What the user's transform leaves empty is void."""
        if not self.own:
            batch, moved = self.pair(batch, masks.float(), True, std)
            return batch, moved.long()
        planes = masks == torch.arange(count, device=masks.device).view(1, -1, 1, 1)
        batch, moved = self.pair(batch, planes.float(), True, std)
        best, classes = moved.max(dim=1, keepdim=True)
        return batch, torch.where(best > 0, classes, void)

    def _moved(self, batch: Tensor, exact: int = 0) -> Tensor:
        """The last `exact` channels take the nearest value."""
        if self.rotate or self.shear or self.scale or self.crop < 1:
            batch = self._warp(batch, exact)
        elif self.shift:
            batch = _shift(batch, self.shift, self.flip)
        elif self.flip:
            batch = torch.where(_uniform(batch) < 0, batch.flip(-1), batch)
        return _delayed(batch, self.time_shift) if self.time_shift else batch

    def _altered(self, batch: Tensor, std: Tensor | float) -> Tensor:
        if self.typos:
            batch = mistype(batch, self.typos, self.typo_kinds or KINDS)
        if self.time_mask:
            batch = batch.masked_fill(_span(batch, batch.shape[3], _uniform(batch, 0, self.time_mask)), 0)
        if self.frequency_mask:
            bands = _span(batch, batch.shape[2], _uniform(batch, 0, self.frequency_mask))
            batch = batch.masked_fill(bands.transpose(2, 3), 0)
        if self.brightness or self.contrast or self.saturation or self.hue:
            batch = self._colour(batch)
        if self.erase:
            area = (_uniform(batch, 0, 1) < self.erase) * _uniform(batch, 0.02, 0.25)
            batch = batch.masked_fill(_box(batch, area, stretch=3 ** _uniform(batch)), 0.5)
        if self.noise:
            batch = batch.add(std * torch.randn_like(batch), alpha=self.noise)
        return batch

    def _warp(self, batch: Tensor, exact: int) -> Tensor:
        """Flip, shift, rotation, shear, zoom and resized crop in one resampling."""
        if batch.is_mps and batch.requires_grad:  # Not every torch has the backward of grid_sample there.
            return self._warp(batch.cpu(), exact).to(batch.device)
        matrices = send(self._matrices(len(batch), batch.shape[2] / batch.shape[3]), batch.device)
        with torch.autocast(batch.device.type, enabled=False):
            grid = F.affine_grid(matrices, list(batch.shape), align_corners=False)
            sample = partial(F.grid_sample, grid=grid, padding_mode="reflection", align_corners=False)
            warped = sample(batch[:, : batch.shape[1] - exact].float())
            if exact:
                warped = torch.cat([warped, sample(batch[:, -exact:].float(), mode="nearest")], dim=1)
        return warped.contiguous(memory_format=torch.channels_last)

    def _matrices(self, count: int, aspect: float) -> Array:
        """From each item's output to its input. So few numbers are quicker in NumPy than as operations on a device."""
        side = np.copysign(1, _draws(count)) if self.flip else 1
        turn, slant, zoom, area, stretch, *offsets = _draws(9 * count).reshape(9, count)
        turn, slant = turn * math.radians(self.rotate), np.tan(slant * math.radians(self.shear))
        area = 1 - (1 - self.crop) * (area + 1) / 2
        stretch = ((4 / 3) ** stretch).clip(area, 1 / area)  # The window has to fit inside the frame.
        wide, tall = np.sqrt(area * stretch), np.sqrt(area / stretch)
        x = offsets[0] * (1 - wide) + offsets[1] * 2 * self.shift
        y = offsets[2] * (1 - tall) + offsets[3] * 2 * self.shift
        cos, sin = np.cos(turn) / (1 + self.scale * zoom), np.sin(turn) / (1 + self.scale * zoom)
        # The grid runs from -1 to 1 along both sides, so a true rotation has to allow for their ratio.
        across = [side * wide * cos, side * wide * (cos * slant - sin) * aspect, side * x]
        down = [tall * sin / aspect, tall * (sin * slant + cos), y]
        return np.stack(across + down, axis=1).reshape(count, 2, 3)

    def _colour(self, batch: Tensor) -> Tensor:
        """Brightness, contrast, saturation and hue as one sum of each pixel, its grey and the image's mean."""
        count, has_tint = len(batch), batch.shape[1] == 3 and (self.saturation or self.hue)
        brightness, contrast = (1 + most * _draws(count) for most in (self.brightness, self.contrast))
        saturation = 1 + self.saturation * _draws(count) if has_tint else np.float32(1)
        angle = 2 * math.pi * self.hue * _draws(count) if has_tint and self.hue else np.float32(0)
        gain = brightness * contrast
        tint = gain * saturation * np.cos(angle)
        factors = np.stack([tint, gain - tint, brightness - gain, gain * saturation * np.sin(angle) / math.sqrt(3)])
        of_pixel, of_grey, of_mean, of_turn = send(factors[..., None, None, None], batch.device)
        rest = of_mean * batch.mean(dim=(1, 2, 3), keepdim=True)
        if has_tint:
            rest = rest.addcmul(of_grey, batch.mean(dim=1, keepdim=True))
        if has_tint and self.hue:  # A rotation about the grey axis.
            rest = rest.addcmul(of_turn, batch.roll(1, 1) - batch.roll(-1, 1))
        return (batch * of_pixel + rest).clamp(0, 1)

    def mix(self, batch: Tensor, targets: Tensor, classes: int) -> tuple[Tensor, Tensor]:
        """Mixup or cutmix, or either by turns. Targets are classes or rows of tags, and come back as probabilities."""
        if not (self.mixup or self.cutmix):
            return batch, targets
        cut = bool(self.cutmix) and (not self.mixup or torch.rand(()).item() < 0.5)
        alpha = self.cutmix if cut else self.mixup
        share = torch.distributions.Beta(alpha, alpha).sample().item()
        other = _box(batch, torch.full_like(_uniform(batch), share)) if cut else torch.full_like(_uniform(batch), share)
        other = other.to(batch.dtype)
        soft = targets if targets.ndim == 2 else F.one_hot(targets, classes).float()
        return batch.lerp(batch.roll(1, 0), other), soft.lerp(soft.roll(1, 0), other.flatten(1).mean(1, keepdim=True))


def _uniform(batch: Tensor, low: float = -1, high: float = 1) -> Tensor:
    """A draw for each item, shaped to broadcast over the batch."""
    return torch.empty(len(batch), *[1] * (batch.ndim - 1), device=batch.device).uniform_(low, high)


def _draws(count: int) -> Array:
    """From -1 to 1, on the host. Saved runs go on with the same draws, so their number and order must stay."""
    return torch.rand(count).numpy() * 2 - 1


def _shift(batch: Tensor, share: float, flip: bool) -> Tensor:
    """Move by whole pixels, which blurs nothing and is one gather. The edge pixels fill the gap."""
    count, channels, height, width = batch.shape

    def moved(length: int) -> Tensor:
        most = max(1, round(share * length))
        offsets = torch.randint(-most, most + 1, (count, 1), device=batch.device)
        return (torch.arange(length, device=batch.device) + offsets).clamp(0, length - 1)

    is_flipped = _uniform(batch).view(count, 1) < 0 if flip else None
    rows, columns = moved(height), moved(width)
    if is_flipped is not None:
        columns = torch.where(is_flipped, width - 1 - columns, columns)
    sources = columns[:, None, :].add(rows[:, :, None], alpha=width).view(count, -1, 1)
    pixels = batch.permute(0, 2, 3, 1).reshape(count, -1, channels)
    return pixels.gather(1, sources.expand(-1, -1, channels)).view(count, height, width, channels).permute(0, 3, 1, 2)


def _delayed(batch: Tensor, share: float) -> Tensor:
    """Move along the last axis, with silence in the gap."""
    length = batch.shape[3]
    sources = (
        torch.arange(length, device=batch.device) + _uniform(batch, -share * length, share * length).round().long()
    )
    return batch.gather(3, sources.clamp(0, length - 1).expand_as(batch)) * ((sources >= 0) & (sources < length))


def _span(batch: Tensor, length: int, extent: Tensor) -> Tensor:
    """For each item, the mask of a stretch that lies anywhere along the last axis and covers a share of it."""
    start = _uniform(batch, 0, 1) * (1 - extent)
    places = torch.linspace(0.5 / length, 1 - 0.5 / length, length, device=batch.device)
    return (places >= start) & (places < start + extent)


def _box(batch: Tensor, area: Tensor, stretch: Tensor | float = 1.0) -> Tensor:
    height, width = batch.shape[2:]
    return _span(batch, height, (area / stretch).sqrt()).transpose(2, 3) & _span(batch, width, (area * stretch).sqrt())
