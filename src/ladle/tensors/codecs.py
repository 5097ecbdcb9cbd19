"""From a codec's stored items to a net's input and back. These operations run on any device, and export."""

from collections.abc import Callable
from functools import singledispatch
from typing import cast

import torch
from torch import Tensor

from ladle import user_code
from ladle.data import Array, Codec
from ladle.data.codecs import PlaneCodec
from ladle.data.codecs.image.masks import MaskCodec
from ladle.data.codecs.image.segments import ClassMapCodec
from ladle.data.codecs.series import SeriesCodec
from ladle.data.codecs.table import TableCodec
from ladle.errors import LadleError


@singledispatch
def to_tensor(codec: Codec, stored: Tensor) -> Tensor:
    """Return a batch of stored items in the net's shape and scale."""
    return stored.long() if codec.layout == "tokens" else stored


@to_tensor.register
def _planes(codec: PlaneCodec, stored: Tensor) -> Tensor:
    batch = stored.permute(0, 3, 1, 2)  # Stored as H x W x C, a batch is channels-last without a copy.
    return batch / 255 if batch.dtype == torch.uint8 else batch


@to_tensor.register
def _masks(codec: MaskCodec, stored: Tensor) -> Tensor:
    return (stored == torch.arange(len(codec.colours), device=stored.device)).permute(0, 3, 1, 2).float()


@to_tensor.register
def _class_maps(codec: ClassMapCodec, stored: Tensor) -> Tensor:
    return stored.permute(0, 3, 1, 2).long()


@to_tensor.register
def _series(codec: SeriesCodec, stored: Tensor) -> Tensor:
    return stored.flatten(1)


@to_tensor.register
def _rows(codec: TableCodec, stored: Tensor) -> Tensor:
    if stored.device not in codec.scratch:
        codec.scratch[stored.device] = [torch.tensor(one, device=stored.device) for one in codec.feature_places]
    places, fills, dates, phases, gaps, categories, codes = cast(list[Tensor], codec.scratch[stored.device])
    numbers = torch.where(stored[:, places].isnan(), fills, stored[:, places])
    days = numbers[:, dates]
    parts = [numbers, (days.floor() + phases[0]) % 7, (days + phases[1]) % 365.2425, days % 1]
    parts += [stored[:, gaps].isnan().float(), (stored[:, categories] == codes).float()]
    return torch.cat([part for part in parts if part.shape[1]], dim=1)


def prepare(codec: Codec, stored: Tensor) -> Tensor:
    """Return a batch of stored items as the net's input, after any `data.preprocess`."""
    batch = to_tensor(codec, stored)
    if codec.preprocess is None:
        return batch
    if "preprocess" not in codec.scratch:
        codec.scratch["preprocess"] = user_code.function(codec.preprocess, "data.preprocess")
    if isinstance(function := cast(Callable[[Tensor], object], codec.scratch["preprocess"]), torch.nn.Module):
        function.to(batch.device)
    if not isinstance(changed := function(batch), Tensor) or changed.shape[1:] != batch.shape[1:]:
        raise LadleError(f"data.preprocess has to return a tensor of its input's shape, {tuple(batch.shape)}.")
    return changed


def to_array(codec: Codec, batch: Tensor) -> Array:
    """Return a batch like the net's input in the form in which users keep such data."""
    return codec.as_items((batch.float() if batch.is_floating_point() else batch).numpy(force=True))


def spread(codec: Codec) -> Tensor:
    """Return the standard deviation of each channel, shaped to broadcast over a batch."""
    return torch.tensor(codec.std or [1.0]).view(-1, *[1] * (len(codec.shape) - 1))


def scale(codec: Codec) -> Tensor:
    """Return the unit in which errors are measured: the full range if there is one, and else the spread."""
    return torch.ones(()) if codec.layout == "planes" else spread(codec)


def named_inputs(codec: Codec, batch: Tensor) -> dict[str, Tensor]:
    """Take a batch of items that have several inputs apart, and return each input in the net's shape and scale."""
    return {name: to_tensor(codec.inputs[name], stored) for name, (stored, _) in stored_inputs(codec, batch).items()}


def stored_inputs(codec: Codec, batch: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
    """Return each input of such a batch as its own codec stores it, and whether each item has it."""
    blanks, found = {name: torch.from_numpy(own.blank()) for name, own in codec.inputs.items()}, {}
    for (name, blank), part in zip(
        blanks.items(), batch.split([one.numel() for one in blanks.values()], 1), strict=True
    ):
        is_there = ~part[:, 0].isnan()
        filled = part if codec.inputs[name].layout == "vector" else torch.where(is_there[:, None], part, 0)
        found[name] = filled.reshape(-1, *blank.shape).to(blank.dtype), is_there
    return found
