"""Lay a net's weights out as its device likes them."""

import torch
from torch import Tensor, nn

from ladle.nets.own import Own


def use_channels_last(net: nn.Module, device: torch.device) -> None:
    """Channels-last is faster, but users' code may call `view`, which fails on it."""
    if device.type == "mps" and torch.__version__ < "2.14":  # There, batch norm's backward is wrong: pytorch#175189.
        for layer in net.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.register_forward_pre_hook(_channels_first)
    elif not any(isinstance(part, Own) for part in net.modules()):
        net.to(memory_format=torch.channels_last)


def _channels_first(layer: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0].contiguous()
