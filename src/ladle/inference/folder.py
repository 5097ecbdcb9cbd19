"""The model folder: `model.json` and `weights.safetensors`. It holds no pickle, and loads with no network."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import safetensors.torch
import torch
from torch import Tensor

from ladle import code_files, migrations, user_code
from ladle.data.codecs import SavedFiles
from ladle.errors import LadleError, listed
from ladle.files import Json, digest, staged, write_json, write_text, writing
from ladle.nets.encoders.hub import is_hub
from ladle.nets.encoders.onnx import is_onnx
from ladle.runtime.card import Card
from ladle.runtime.quick import GRAPH

if TYPE_CHECKING:
    from ladle.inference.model import Model


def find_model(path: Path) -> Path:
    for folder in (path, path / "model"):
        if (folder / "model.json").is_file():
            return folder
    if (path / "model.ckpt").is_file():
        raise LadleError(
            f"The run in {path} trained your own LightningModule, which has none of Ladle's verbs. "
            "Load its model.ckpt with your class's load_from_checkpoint."
        )
    if (path / "results.json").is_file() and (path / "config.yaml").is_file():
        raise LadleError(f"The run in {path} has lost its model. `ladle resume` rebuilds it from the checkpoint.")
    if (path / "config.yaml").is_file():
        raise LadleError(f"The run in {path} has not finished, so it has no model yet. `ladle resume` finishes it.")
    why = "." if path.exists() else ": it is missing."
    near = path if path.exists() else path.parent
    if runs := sorted((str(file.parent) for file in near.glob("*/results.json")), reverse=True):
        why += f" Finished runs there: {listed(runs, 3)}."
    raise LadleError(f"{path} is neither a run folder nor a model folder{why}")


def write_model(folder: Path, card: Card, weights: dict[str, Tensor], graph: bytes | None = None) -> None:
    with staged(folder) as draft:
        arrays = {name: torch.from_numpy(array) for name, array in card.arrays.items()}
        parts = {"weights": weights, "arrays": arrays} if arrays else {"weights": weights}
        digests = {name: _write_tensors(draft, name, tensors) for name, tensors in parts.items()}
        if graph:
            digests["graph"] = digest(graph)
            with writing(draft / GRAPH) as file:
                file.write(graph)
        write_json(draft / "model.json", code_files.without_folders(card.to_json()) | digests)
        code_files.keep(draft, code_files.sources_of(card.to_json()))
        card.spec.codec.save(draft)
        if card.readme:
            write_text(draft / "README.md", card.readme)


def _write_tensors(folder: Path, name: str, tensors: dict[str, Tensor]) -> str:
    stored = safetensors.torch.save({key: value.cpu().contiguous().clone() for key, value in tensors.items()})
    with writing(folder / f"{name}.safetensors") as file:
        file.write(stored)
    return digest(stored)


def _read_tensors(folder: Path, name: str, saved_digest: str) -> dict[str, Tensor]:
    tensors = safetensors.torch.load(stored := (folder / f"{name}.safetensors").read_bytes())
    if digest(stored) != saved_digest:
        raise LadleError(f"The model in {folder} is damaged: its {name} are not those that were saved.")
    return tensors


def is_readable(folder: Path) -> bool:
    """Whether a model's files, and those of any encoder of its, can be read."""

    def read(one: Path) -> None:
        _read(one, lambda: read(one / "encoder"))

    try:
        read(folder)
    except LadleError:
        return False
    return True


def read_model(folder: Path, load_encoder: Callable[[], "Model"]) -> tuple[Card, dict[str, Tensor]]:
    try:
        return _read(folder, load_encoder)
    except LadleError as error:
        if folder.name == "model" and (folder.parent / "checkpoints").is_dir() and not is_readable(folder):
            raise LadleError(f"{error}\n`ladle resume` on its run rebuilds it from the checkpoint.") from error
        raise


def _read(folder: Path, load_encoder: Callable[[], "Model | None"]) -> tuple[Card, dict[str, Tensor]]:
    content = code_files.kept_in(folder, migrations.read(folder, "model"))
    try:
        card = Card.from_json(content, SavedFiles(folder, load_encoder))
        weights = _read_tensors(folder, "weights", content["weights"])
        arrays = _read_tensors(folder, "arrays", content["arrays"]) if "arrays" in content else {}
        readme = file.read_text("utf-8", "surrogateescape") if (file := folder / "README.md").is_file() else ""
        card = replace(card, arrays={name: array.numpy() for name, array in arrays.items()}, readme=readme)
    except (KeyError, TypeError, ValueError, AttributeError, OSError, safetensors.SafetensorError) as error:
        raise LadleError(f"The model in {folder} is damaged: {error!r}") from error
    if _names_other_weights(card.net):
        raise LadleError(f"{folder / 'model.json'} names weights from elsewhere, which a saved model never does.")
    return card, weights


def _names_other_weights(net: Json) -> bool:
    """Whether building the net would reach for the network, or for another folder."""
    if net.get("name") == "joint":
        return any(_names_other_weights(own) for own in net.values() if isinstance(own, dict))
    if is_hub(net):
        return not net.get("config")
    if is_onnx(net):
        return not net.get("saved")
    return user_code.TARGET not in net and (":" in str(net.get("name")) or bool(net.get("pretrained")))
