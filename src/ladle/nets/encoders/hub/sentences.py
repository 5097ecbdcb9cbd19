"""Read how sentence-transformers turns a model's tokens into one vector, and do the same."""

import re
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from ladle.errors import LadleError
from ladle.files import Json
from ladle.nets.encoders.hub import files

# Each takes N x tokens x features, and N x tokens x 1 with a 1 for each token that is no padding.
POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "first": lambda states, present: states[:, 0],
    "max": lambda states, present: states.masked_fill(present == 0, -torch.inf).amax(dim=1),
    "mean": lambda states, present: (states * present).sum(dim=1) / present.sum(dim=1),
    "root_mean": lambda states, present: (states * present).sum(dim=1) / present.sum(dim=1).sqrt(),
    "weighted_mean": lambda states, present: POOLINGS["mean"](states, present * present.cumsum(dim=1)),
    "last": lambda states, present: (states * present * (present.cumsum(1) == present.sum(1, keepdim=True))).sum(1),
}
# These are the library's names for them, now and in its older files.
THEIR_NAMES = ("cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")
THEIR_FLAGS = ("cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken")
ACTIVATIONS = {kind.__name__: kind for kind in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU, nn.Sigmoid)}


def poolings_in(folder: Path) -> list[str]:
    """Return the poolings that a model's folder names. Their vectors stand side by side."""
    about = files.read_json(folder / "1_Pooling" / "config.json")
    flagged = [name for name, flag in zip(THEIR_NAMES, THEIR_FLAGS, strict=True) if about.get(f"pooling_mode_{flag}")]
    theirs, ours = about.get("pooling_mode", flagged), dict(zip(THEIR_NAMES, POOLINGS, strict=True))
    with files.reading(f"the pooling of {folder}"):
        return [ours[name] for name in ([theirs] if isinstance(theirs, str) else theirs)]


def dense_layers(layers: list[Json]) -> nn.Sequential:
    """Return the layers that follow the pooling, as their configs describe them."""
    built = nn.Sequential()
    for about in layers:
        activation = ACTIVATIONS.get(about.get("activation_function", "Tanh").rpartition(".")[2])
        if activation is None or about.get("use_residual"):
            raise LadleError(f"Ladle cannot build this model's Dense layer, {about}. net.pooling=tokens leaves it out.")
        built.extend([nn.Linear(about["in_features"], about["out_features"], about.get("bias", True)), activation()])
    return built


def dense_layers_in(folder: Path) -> tuple[list[Json], nn.Sequential]:
    """Return the configs of a model's Dense layers, and the layers with their weights."""
    places = sorted(folder.glob("*_Dense"))
    built = dense_layers(layers := [files.read_json(place / "config.json") for place in places])
    for place, linear in zip(places, list(built)[::2], strict=True):
        with files.reading(str(place)):
            safe, pickled = place / "model.safetensors", place / "pytorch_model.bin"
            weights = (
                safetensors.torch.load_file(safe) if safe.is_file() else torch.load(pickled, "cpu", weights_only=True)
            )
            linear.load_state_dict({key.removeprefix("linear."): value for key, value in weights.items()})
    return layers, built


def prompt_in(folder: Path, name: str) -> str:
    """Return what goes before each text. The e5 models say so only on their cards."""
    about = files.read_json(folder / "config_sentence_transformers.json")
    if prompt := (about.get("prompts") or {}).get(about.get("default_prompt_name")):
        return prompt
    return "query: " if re.search(r"\be5-(small|base|large)(?!.*instruct)", name.lower()) else ""
