"""What several nets share."""

import contextlib
import hashlib
import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from ladle.data import Codec
from ladle.data.codecs.inputs import InputsCodec
from ladle.data.codecs.text import TextCodec
from ladle.errors import LadleError, listed

MOST_WIDENING = 8
SLOPE = 0.2  # Of leaky ReLUs.
PADDING, UNKNOWN = 0, 1
USUAL_ENCODERS = {"planes": "small_conv", "tokens": "text_conv", "vector": "mlp"}


class Normalize(nn.Module):
    """Standardise each channel. It sits inside the net, so that a saved model takes unnormalised input."""

    mean: Tensor
    std: Tensor

    def __init__(self, codec: Codec, mean: Sequence[float] = (), std: Sequence[float] = ()) -> None:
        super().__init__()
        if codec.layout == "tokens":
            raise LadleError("This net takes numbers, and this data is text. Use net=text_conv or net=text_rnn.")
        if isinstance(codec, InputsCodec):
            raise LadleError(
                f"Of the inputs {listed(codec.inputs)}, this net takes one. Set data.input, or net._target_."
            )
        shape = (-1, *[1] * (len(codec.shape) - 1))
        self.register_buffer("mean", torch.tensor(mean or codec.mean, dtype=torch.float32).view(shape))
        self.register_buffer("std", torch.tensor(std or codec.std, dtype=torch.float32).view(shape))

    def forward(self, batch: Tensor) -> Tensor:
        return (batch - self.mean) / self.std


class Tokens(nn.Module):
    """Code points to places in the codec's vocabulary. `names` says what each place stands for."""

    table: Tensor

    def __init__(self, codec: Codec) -> None:
        super().__init__()
        if not isinstance(codec, TextCodec):
            raise LadleError(f"This net is for text, and this data is {codec.modality}s. Leave net to the recipe.")
        vocabulary = codec.vocabulary
        self.names = ("padding", "unknown", *vocabulary)
        table = torch.full([max(map(ord, vocabulary), default=0) + 2], UNKNOWN)
        table[[0, *map(ord, vocabulary)]] = torch.tensor([PADDING, *range(2, len(self.names))])
        self.register_buffer("table", table, persistent=False)

    def forward(self, batch: Tensor) -> Tensor:
        return self.table[batch.clamp(max=len(self.table) - 1)]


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
        content.update(weight.cpu().contiguous().flatten().view(torch.uint8).numpy())
    return content.hexdigest()


def image_shape(codec: Codec, what: str) -> tuple[int, int, int]:
    if codec.layout != "planes":
        other = USUAL_ENCODERS[codec.layout]
        raise LadleError(f"{what} is for images and sounds, and this data is {codec.modality}s. Use net={other}.")
    channels, height, width = codec.shape
    return channels, height, width


def stage_count(size: Sequence[int], last_side: int) -> int:
    """How often to halve an image, until its longer side is no more than `last_side`."""
    return max(1, math.ceil(math.log2(max(size) / last_side)))


def stage_width(width: int, stage: int) -> int:
    return width * min(2**stage, MOST_WIDENING)
