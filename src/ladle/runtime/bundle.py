"""Open the model of a bundle, which `ladle export` has written."""

import pkgutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from ladle.data.codecs import SavedFiles
from ladle.files import read_json
from ladle.runtime import embeddings  # noqa: F401  # It registers the codec of a pipeline.
from ladle.runtime.card import Card
from ladle.runtime.engine import Sizes
from ladle.runtime.onnx_engine import OnnxEngine
from ladle.runtime.predictor import Predictor

CARD, ARRAYS = "card.json", "arrays.npz"
PACKAGE = __name__.partition(".")[0]  # A bundle's copy of this code has a name of its own.


def open_bundle(folder: Path) -> Predictor:
    """Return the predictor in a bundle's folder `model`. A graph is loaded when a verb first needs it."""
    about = read_json(folder / CARD)
    card = Card.from_json(about, SavedFiles(folder, lambda: open_bundle(folder / "encoder")))
    if (folder / ARRAYS).is_file():
        with np.load(folder / ARRAYS) as arrays:
            card = replace(card, arrays=dict(arrays))
    files = {function: folder / file for function, file in about["functions"].items()}
    engine = OnnxEngine(files, card.spec.codec, about["one_by_one"], Sizes(**about["sizes"]))
    predictor: Predictor = pkgutil.resolve_name(f"{PACKAGE}.{about['predictor']}")(card, engine)
    predictor.verbs, predictor.uses_cache = tuple(about["verbs"]), False
    return predictor
