"""The user's own `nn.Module`, as `net._target_` names it."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ladle import user_code
from ladle.data import Codec, Spec, Values
from ladle.errors import LadleError, first_line, listed
from ladle.nets.layers import Normalize, Tokens, evaluating
from ladle.settings import Section
from ladle.tensors.codecs import named_inputs

MAIN_KEYS = ("output", "logits", "features", "out")


def create_net(spec: Spec, section: Section, **offered: int) -> nn.Module:
    sizes = {"shape": spec.shape, "classes": len(spec.classes), **offered}
    if isinstance(spec.target, Values):
        sizes["outputs"] = len(spec.target.names)
    if texts := [len(Tokens(codec).names) for codec in spec.inputs.values() if codec.layout == "tokens"]:
        sizes["tokens"] = max(texts)
    own = {key: value for key, value in section.items() if key != "name"}
    if not isinstance(net := user_code.create(own, "net", copied=True, **sizes), nn.Module):
        raise LadleError(f"net._target_ should give a torch.nn.Module, not a {type(net).__name__}.")
    return net


class Own(nn.Module):
    """Gives a module its input and returns its main output. The rest of a dict waits in `side_outputs`, for losses.

    The input is standardised values, a text's token numbers, or several inputs as a dict. Without a codec it is codes.
    """

    def __init__(self, module: nn.Module, codec: Codec | None) -> None:
        super().__init__()
        self.codec, inputs = codec, codec.inputs if codec else {}
        self.adapt: nn.Module = _adapter(codec) if codec and len(inputs) == 1 else nn.Identity()
        # Among several inputs, numbers arrive as they were given.
        self.adapters = nn.ModuleList(
            nn.Identity() if own.layout == "vector" else _adapter(own) for own in inputs.values() if len(inputs) > 1
        )
        self.module, self.side_outputs = module, dict[str, Tensor]()

    def forward(self, batch: Tensor) -> Tensor:
        given = self.adapt(batch).contiguous()  # Not channels-last, on which `view` fails.
        if self.codec and self.adapters:
            parts = zip(named_inputs(self.codec, batch).items(), self.adapters, strict=True)
            given = {name: adapt(part).contiguous() for (name, part), adapt in parts}
        if not isinstance(result := self.module(given), Mapping):
            return result
        self.side_outputs = dict(result)
        if (key := next((key for key in MAIN_KEYS if key in result), None)) is None:
            raise LadleError(f"The net returns {listed(result)}. Name its main result one of: {listed(MAIN_KEYS)}.")
        return result[key]

    def probe(self, example: Tensor, wanted: tuple[int, ...] | None = None) -> tuple[int, ...]:
        """The shape of the output for one item."""
        try:
            with torch.no_grad(), evaluating(self):
                shape = tuple(self(example).shape[1:])
        except (RuntimeError, AttributeError, TypeError, ValueError, KeyError) as error:
            raise LadleError(
                f"The net cannot turn a batch of shape {tuple(example.shape)} into a tensor: {first_line(error)}"
            ) from error
        if wanted not in (None, shape):
            raise LadleError(f"The net makes items of shape {shape}, and the data's are {wanted}.")
        return shape


def _adapter(codec: Codec) -> nn.Module:
    return Tokens(codec) if codec.layout == "tokens" else Normalize(codec)


def take_side_outputs(net: nn.Module) -> dict[str, Tensor]:
    """Take what the user's modules inside a net have returned in dicts since this was last asked."""
    found: dict[str, Tensor] = {}
    for part in net.modules():
        if isinstance(part, Own):
            found, part.side_outputs = found | part.side_outputs, {}
    return found


def example_of(codec: Codec) -> Tensor:
    return torch.ones(2, *codec.shape, dtype=torch.int64 if codec.layout == "tokens" else torch.float32)


def own_encoder(module: nn.Module, codec: Codec) -> tuple[nn.Sequential, int]:
    """With its output flattened, and the length of that."""
    own = Own(module, codec)
    shape = own.probe(example_of(codec))  # It is empty where the net gives one number for each item.
    return nn.Sequential(own, nn.Flatten() if shape else nn.Unflatten(0, (-1, 1))), math.prod(shape)


def has_halves(module: nn.Module) -> bool:
    return all(isinstance(getattr(module, name, None), nn.Module) for name in ("encoder", "decoder"))
