"""Predict for a few photos through the ONNX graph that a model of images keeps beside its weights."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from ladle import migrations
from ladle.data.codecs import SavedFiles
from ladle.errors import LadleError
from ladle.files import digest
from ladle.media import modality_of
from ladle.runtime.card import Card
from ladle.runtime.labels import LabelPredictor
from ladle.runtime.onnx_engine import OnnxEngine

GRAPH = "quick.onnx"  # It takes one stored item, and gives the net's outputs.
MOST_PHOTOS = 32  # For more, torch's batches and devices are worth its import.


def open_quick(path: Path, inputs: Sequence[str]) -> LabelPredictor | None:
    """Return the model in a folder if it has a sound graph and the inputs are a few photos, and otherwise None."""
    if len(inputs) > MOST_PHOTOS or any(modality_of(Path(one)) != "image" for one in inputs):
        return None
    folder = path if (path / "model.json").is_file() else path / "model"
    with contextlib.suppress(LadleError, OSError, KeyError, TypeError, ValueError):  # Loading it whole says why.
        about = migrations.read(folder, "model")
        if about["graph"] == digest((folder / GRAPH).read_bytes()):
            card = Card.from_json(about, SavedFiles(folder))
            return LabelPredictor(card, OnnxEngine({"outputs": folder / GRAPH}, card.spec.codec, one_by_one=True))
    return None
