"""Write one graph that takes decoded items, with metadata on how to decode them."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from ladle.console import log
from ladle.files import FORMAT, Json, writing
from ladle.inference.export.graphs import Exported, Graph, to_onnx

if TYPE_CHECKING:
    from ladle.inference.model import Model


def write_file(model: "Model", graph: Graph, path: Path) -> None:
    proto, worst = to_onnx(Exported(model, graph, from_raw=True))
    proto.metadata_props.add(key="ladle", value=json.dumps(_metadata(model)))
    with writing(path) as file:
        file.write(proto.SerializeToString())
    log.info(f"Wrote {path}. onnxruntime agrees with PyTorch to {worst:.1g} of the output.")


def _metadata(model: "Model") -> Json:
    source = model.codec.source
    return {
        "format": FORMAT,
        "task": model.task,
        "classes": list(model.classes),
        "threshold": model.threshold,
        "positive": getattr(model.spec.target, "decision", {}).get("positive"),
        "target": model.spec.to_json()["target"],
        "input": source.decode_settings() | source.method,
        "output": model.spec.output.made.decode_settings()
        if {"reconstruct", "decode", "translate"} & {*model.verbs}
        else None,
    }
