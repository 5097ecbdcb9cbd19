"""What several nets share."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from ladle.data.spec import Spec
from ladle.errors import LadleError


class Normalize(nn.Module):
    """Standardise each channel. It sits inside the net, so that a saved model takes unnormalised input."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: Spec, mean: Sequence[float] = (), std: Sequence[float] = ()) -> None:
        super().__init__()
        if not spec.continuous:
            raise LadleError("This net takes numbers, and this data is text. Use net=text_conv or net=text_rnn.")
        shape = (-1, *[1] * (len(spec.shape) - 1))
        self.register_buffer("mean", torch.tensor(mean or spec.mean, dtype=torch.float32).view(shape))
        self.register_buffer("std", torch.tensor(std or spec.std, dtype=torch.float32).view(shape))

    def forward(self, batch: Tensor) -> Tensor:
        return (batch - self.mean) / self.std


@contextlib.contextmanager
def evaluating(net: nn.Module) -> Iterator[None]:
    """Afterwards each part has its own mode again, so that a frozen one stays frozen."""
    modes = {part: part.training for part in net.modules()}
    net.eval()
    try:
        yield
    finally:
        for part, mode in modes.items():
            part.training = mode


def weights_digest(net: nn.Module) -> str:
    content = hashlib.sha256()
    for weight in net.state_dict().values():
        content.update(weight.cpu().numpy().tobytes())
    return content.hexdigest()


def image_shape(spec: Spec, what: str) -> tuple[int, int, int]:
    if len(spec.shape) != 3:
        other = "mlp" if spec.continuous else "text_conv"
        raise LadleError(f"{what} is for images and sounds, and this data is {spec.modality}s. Use net={other}.")
    channels, height, width = spec.shape
    return channels, height, width
