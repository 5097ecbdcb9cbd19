"""The model folder: `model.json` and `weights.safetensors`. It holds no pickle, and loads with no network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from ladle.data.modalities import spec_from_json
from ladle.data.spec import Spec
from ladle.errors import LadleError
from ladle.files import read_json, staged, write_json, writing


@dataclass(frozen=True)
class Card:
    """What `model.json` says."""

    task: str
    net: dict[str, Any]
    spec: Spec
    settings: dict[str, Any]  # What the task keeps beside the weights, such as a threshold.
    data: dict[str, str | None]  # How its training data was read: the keys `name`, `input` and `label`.


def find_model(path: Path) -> Path:
    for folder in (path, path / "model"):
        if (folder / "model.json").is_file():
            return folder
    if (path / "config.yaml").is_file():
        raise LadleError(f"The run in {path} has not finished, so it has no model yet. `ladle resume` finishes it.")
    raise LadleError(
        f"{path} is neither a run folder nor a model folder" + ("." if path.exists() else ": it is missing.")
    )


def write_model(folder: Path, card: Card, weights: dict[str, Tensor]) -> None:
    with staged(folder) as draft:
        write_json(draft / "model.json", vars(card) | {"spec": card.spec.to_json()})
        with writing(draft / "weights.safetensors") as file:
            file.write(safetensors.torch.save({name: value.cpu().contiguous() for name, value in weights.items()}))


def read_model(folder: Path) -> tuple[Card, dict[str, Tensor]]:
    content = read_json(folder / "model.json")
    try:
        card = Card(
            content["task"], content["net"], spec_from_json(content["spec"]), content["settings"], content["data"]
        )
        weights = safetensors.torch.load((folder / "weights.safetensors").read_bytes())
    except (KeyError, TypeError, AttributeError, OSError, safetensors.SafetensorError) as error:
        raise LadleError(f"The model in {folder} is damaged: {error!r}") from error
    # These would have timm reach for the network, or for another folder.
    if ":" in str(card.net.get("name")) or card.net.get("pretrained"):
        raise LadleError(f"{folder / 'model.json'} names weights from elsewhere, which a saved model never does.")
    return card, weights
