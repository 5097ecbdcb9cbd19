"""Write a model as ONNX, and check the file against onnxruntime."""

import importlib.util
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ladle.data import Array, Codec, Text
from ladle.data.codecs.rows import RowCodec
from ladle.data.codecs.table import TableCodec
from ladle.errors import LadleError, RunFailed, first_line
from ladle.files import FORMAT, Json, writing
from ladle.inference.embeddings import encoders_of, from_source, to_source
from ladle.nets import GenerativeNet
from ladle.nets.encoders.onnx.tracing import quiet

if TYPE_CHECKING:
    import onnx_ir

    from ladle.inference.model import Model

TOLERANCE = 1e-3  # As a share of an output's largest value.
CHECKED_BATCHES = (1, 5)


class Graph(NamedTuple):
    """What a model, or a half of one, computes: from the net's input or from codes, to named outputs."""

    function: Callable[..., dict[str, Tensor]]
    takes_codes_of: GenerativeNet | None = None
    makes: str = ""  # The output that holds items, if any.


class Exported(nn.Module):
    """The graph between raw items, through any encoder of a pipeline."""

    def __init__(self, model: "Model", graph: Graph) -> None:
        super().__init__()
        self.codec, self.graph = model.codec, graph
        self.nets = nn.ModuleList(stage.net for stage in (model, *encoders_of(model.codec)))

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        if self.graph.takes_codes_of is None:
            inputs = (from_source(self.codec, *inputs),)
        outputs = self.graph.function(*inputs)
        if self.graph.makes:
            outputs[self.graph.makes] = to_source(self.codec, outputs[self.graph.makes])
        return outputs


def export(model: "Model", graph: Graph, path: Path) -> float:
    """Returns the largest disagreement. Nothing is written unless it is within the tolerance."""
    if not importlib.util.find_spec("onnxscript"):
        raise LadleError("Export needs Ladle's extra 'onnx'. Install it with: pip install onnxscript")
    from ladle.inference.splice import splice

    module, example = Exported(model, graph).eval(), _example(model, graph, 3)
    names, free_axes = list(module(*example.values())), model.codec.source.free_axes
    try:
        with quiet():
            program = torch.onnx.export(
                module,
                tuple(example.values()),
                input_names=list(example),
                dynamic_shapes=(tuple(dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC) for _ in example),),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise RunFailed(f"PyTorch cannot export this net: {first_line(error.__cause__ or error)}") from error
    assert program is not None
    _name_outputs(program.model.graph, names)
    proto = program.model_proto
    splice(proto, module)
    for node in proto.graph.node:
        del node.metadata_props[:]  # They hold stack traces, with this machine's paths.
    for value in [*proto.graph.input, *proto.graph.output]:
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    if 1 in free_axes:
        proto.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "length"
    proto.metadata_props.add(key="ladle", value=json.dumps(_metadata(model)))
    content = proto.SerializeToString()
    with torch.backends.cudnn.flags(enabled=False):  # cuDNN's TF32 is too coarse to compare with.
        worst = max(_disagreement(content, module, _example(model, graph, count)) for count in CHECKED_BATCHES)
    if not worst <= TOLERANCE:
        raise RunFailed(f"onnxruntime and PyTorch disagree by {worst:.2g} of the output, so {path} is not written.")
    with writing(path) as file:
        file.write(content)
    return worst


def _name_outputs(graph: "onnx_ir.Graph", names: list[str]) -> None:
    """Inner values are named after their operators, such as `embedding`, and have to give way."""
    inner = [*graph.initializers.values(), *(value for node in graph for value in node.outputs)]
    for value in (value for value in inner if value.name in names):
        value.name = f"inner/{value.name}"
    for value, name in zip(graph.outputs, names, strict=True):
        value.name = name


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


def _example(model: "Model", graph: Graph, count: int) -> dict[str, Tensor]:
    random = np.random.default_rng(count)
    if (net := graph.takes_codes_of) is None:
        inputs = {"input": _noise(model.codec.source, count, random)}
    else:
        inputs = {"code": random.standard_normal((count, net.code_size), np.float32)}
        if net.conditions:
            inputs["label"] = random.integers(len(net.conditions), size=count)
    return {name: torch.from_numpy(value).to(model.device) for name, value in inputs.items()}


def _noise(codec: Codec, count: int, random: np.random.Generator) -> Array:
    """Stored items on the scale of real ones."""
    blank, shape = codec.blank(), (count, *codec.blank().shape)
    if codec.layout == "tokens":
        words = random.choice(["a", "good", "day", "很", "好"], (count, codec.shape[0]))
        return np.stack([codec.decode(Text(" ".join(some[: 1 + 7**place]))) for place, some in enumerate(words)])
    if isinstance(codec, RowCodec):
        parts = [_noise(own, count, random).reshape(count, -1).astype(np.float32) for own in codec.inputs.values()]
        parts[0][1:2] = np.nan
        return np.concatenate(parts, axis=1)
    if isinstance(codec, TableCodec):
        return codec.as_stored(random.normal(codec.mean, codec.std, (count, *codec.shape)))
    if codec.layout == "vector":
        return random.normal(codec.mean or 0, codec.std or 1, (count, *codec.shape)).reshape(shape).astype(blank.dtype)
    return (random.random(shape) * (256 if blank.dtype.kind in "iu" else 1)).astype(blank.dtype)


def _disagreement(content: bytes, module: Exported, inputs: dict[str, Tensor]) -> float:
    import onnxruntime

    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        found = session.run(None, {name: value.numpy(force=True) for name, value in inputs.items()})
    except Exception as error:  # Its errors have no common base.
        raise RunFailed(f"onnxruntime cannot run the exported graph: {first_line(error)}") from error
    expected = [output.numpy(force=True) for output in module(*inputs.values()).values()]
    gaps = [
        np.abs(a - b).max() / max(np.abs(b).max(), 1e-3) if a.shape == b.shape else np.inf
        for a, b in zip(found, expected, strict=True)
    ]
    return float(np.nan_to_num(np.max(gaps), nan=np.inf))
