"""Tell the page what the model takes, what it gives and how good it is."""

import re

import numpy as np

from ladle import migrations
from ladle.data import NONE
from ladle.data.codecs.rows import RowCodec
from ladle.data.codecs.table import TableCodec
from ladle.files import FORMULA, Json
from ladle.inference import GenerativeModel, Model
from ladle.server import tables
from ladle.server.inputs import MOST_INPUTS


def description(model: Model, verbs: list[str]) -> Json:
    source = model.codec.source
    columns: list[Json] = [vars(column) | {"name": str(column.name), "choices": ()} for column in source.columns]
    if isinstance(values := source.values if isinstance(source, RowCodec) else source, TableCodec):
        for column, place in zip(columns[-len(values.columns) :], values.starts, strict=True):
            column["choices"] = values.categories[place]
    sizes = model.engine.sizes
    return {
        "task": model.task,
        "verbs": verbs,
        "modality": source.modality,
        "finds_faces": bool(source.place_length),
        "columns": columns,
        "length": source.shape[0],
        "code_size": sizes.code_size,
        "classes": list(sizes.conditions if isinstance(model, GenerativeModel) else model.classes),
        "label": label if isinstance(label := model.reading.label, str) and label not in ("label", NONE) else "",
        "targets": list(getattr(model.spec.target, "names", ())),
        "colours": getattr(model.spec.output, "shown", np.zeros(0))[: len(model.classes)].tolist(),
        "threshold": model.threshold,
        "unfamiliar": bool(model.card.arrays),
        "most_inputs": MOST_INPUTS,
        "table_suffixes": tables.SUFFIXES,
        "formula": "^" + FORMULA.pattern.replace(r"\Z", "$"),
    }


def score_lines(model: Model) -> list[list[str]]:
    """Return the test scores as the model card has them: the rows of a table, and then sentences as single cells."""
    if found := re.search(r"## Scores\s+```\n(.*?)\n```", model.card.readme, re.DOTALL):
        return [re.split(r" {3,}", line) for line in found[1].splitlines()]
    if model.run_dir and (model.run_dir / "results.json").is_file():
        scores = migrations.read(model.run_dir, "results").get("test", {})
        return [["Test", "model"], *([name, f"{one:.3g}"] for name, one in scores.items() if isinstance(one, float))]
    return [["Its scores are in the report of the run that trained it."]]
