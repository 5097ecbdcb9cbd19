"""Compare a bundle with its model."""

import contextlib
import copy
from typing import TYPE_CHECKING

import numpy as np

from ladle import migrations
from ladle.console import muted
from ladle.data import Array, Classes, Tags
from ladle.errors import LadleError, RunFailed, counted
from ladle.files import Json
from ladle.inference.embeddings import encoders_of
from ladle.inference.export.graphs import Exported, Graph, gap
from ladle.runtime.embeddings import EmbeddingCodec
from ladle.runtime.predictor import Predictor
from ladle.tensors import Dataset

if TYPE_CHECKING:
    from ladle.inference.model import Model

TOLERANCE = 0.01  # Of a confidence, or else as a share of the largest output.
CHECKED_ITEMS = 8


def difference(model: "Model", bundle: Predictor) -> tuple[float, str]:
    """Return how far the main verb's function differs on made-up items, and the words for that."""
    function = bundle.needs[bundle.verbs[0]][0]
    graph = Graph.of(function, model.functions()[function])
    made_up = [*Exported(model, graph, from_raw=True).example(CHECKED_ITEMS).values()]
    expected, found = (_end_to_end(one, function, *made_up) for one in (model, bundle))
    own, theirs = model.spec.target, bundle.spec.target
    if function == "outputs" and isinstance(own, Classes | Tags) and isinstance(theirs, Classes | Tags):
        return (most := float(np.abs(own.probs(expected) - theirs.probs(found)).max())), f"{most:.1g} in a confidence"
    return (most := gap(found, expected)), f"{most:.1g} of the output"


def _end_to_end(model: Predictor, function: str, batch: Array, classes: Array | None = None) -> Array:
    """Apply a function to codes, or to raw items as they come through any encoders of a pipeline."""
    if function == "decode":
        return model.engine(function, batch, np.zeros(len(batch), np.int64) if classes is None else classes)
    if isinstance(model.codec, EmbeddingCodec):
        batch = _end_to_end(model.codec.encoder, "embed", batch)
    return model.engine(function, batch)


def require_agreement(model: "Model", bundle: Predictor) -> str:
    most, words = difference(model, bundle)
    if not most <= TOLERANCE:
        raise RunFailed(f"The bundle and the model differ by {words}, so nothing is written.")
    return f"It differs from the model by at most {words}."


def cost_of_int8(model: "Model", bundle: Predictor) -> str:
    """Say what 8 bits change in the validation scores, or in the outputs if the bundle cannot be scored."""
    other = copy.copy(model)
    other.engine = bundle.engine
    if not encoders_of(model.codec) and (data := _validation_data(model)) is not None:
        with muted():
            before, after = (one.engine_scores(data, "val") for one in (model, other))
        if name := _headline(model, before):
            count, change = counted(len(data.rows("val")), "validation item"), _changed_labels(model, other, data)
            return f"On {count}, 8 bits take {name} from {before[name]:.4g} to {after[name]:.4g}.{change}"
    return (
        f"On made-up items, 8 bits make a difference of up to {difference(model, bundle)[1]}. "
        "Their cost in score is not measured: that takes a run with its validation data, of a model that predicts."
    )


def _headline(model: "Model", scores: Json) -> str | None:
    """Return the name of the score that the run leads with, or else of the first that there is."""
    is_finished = model.run_dir is not None and (model.run_dir / "results.json").is_file()
    results = migrations.read(model.run_dir, "results") if model.run_dir and is_finished else {}
    names = results.get("interval", {}).get("score"), *scores
    return next((name for name in names if isinstance(scores.get(name), float)), None)


def _changed_labels(model: "Model", other: "Model", data: Dataset) -> str:
    if not (isinstance(target := model.spec.target, Classes | Tags) and "outputs" in model.functions()):
        return ""
    with muted():
        before, after = (one.on_rows("outputs", data, data.rows("val")).numpy() for one in (model, other))
    changed = int((target.columns(before)["label"] != target.columns(after)["label"]).sum())
    most = np.abs(target.probs(before) - target.probs(after)).max()
    return f" They change {counted(changed, 'label')}, and a confidence by up to {most:.2g}."


def _validation_data(model: "Model") -> Dataset | None:
    with contextlib.suppress(LadleError), muted():
        data, record = model.dataset(model.own_data()), model.record()
        if record is not None and not record.differences(data) and "val" in (data := record.restore(data)).splits:
            return data
    return None
