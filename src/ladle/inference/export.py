"""Write a model as ONNX, and check the file against onnxruntime."""

import contextlib
import importlib.util
import io
import json
import logging
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ladle.data.codecs.embeddings import EncodedSpec
from ladle.data.spec import Spec
from ladle.errors import LadleError, RunFailed
from ladle.files import FORMAT, writing

if TYPE_CHECKING:
    from ladle.inference.model import Model

TOLERANCE = 1e-3  # As a share of an output's largest value.
CHECKED_BATCHES = (1, 5)


class Graph(NamedTuple):
    """What a model, or a half of one, computes: from the net's input or from codes, to named outputs."""

    function: Callable[..., dict[str, Tensor]]
    takes_codes: bool = False
    makes: str = ""  # The output that holds items, if any.


class Exported(nn.Module):
    """The graph between raw items, through any encoder of a pipeline."""

    def __init__(self, model: "Model", graph: Graph) -> None:
        super().__init__()
        self.spec, self.graph, self.nets = model.spec, graph, nn.ModuleList(stage.net for stage in _stages(model))

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        outputs = self.graph.function(*inputs if self.graph.takes_codes else [_prepared(self.spec, inputs[0])])
        if self.graph.makes:
            outputs[self.graph.makes] = _restored(self.spec, outputs[self.graph.makes])
        return outputs


def _stages(model: "Model") -> list["Model"]:
    return [model, *(_stages(model.spec.encoder) if isinstance(model.spec, EncodedSpec) else [])]


def _prepared(spec: Spec, raw: Tensor) -> Tensor:
    return spec.prepare(
        spec.encoder.net.embed(_prepared(spec.encoder.spec, raw)) if isinstance(spec, EncodedSpec) else raw
    )


def _restored(spec: Spec, batch: Tensor) -> Tensor:
    if isinstance(spec, EncodedSpec) and spec.encoder.invertible:
        return _restored(spec.encoder.spec, spec.encoder.net.decode(batch))
    return batch


def export(model: "Model", graph: Graph, path: Path) -> float:
    """Returns the largest disagreement. Nothing is written unless it is within the tolerance."""
    if lacking := [name for name in ("onnx", "onnxscript", "onnxruntime") if not importlib.util.find_spec(name)]:
        raise LadleError(f"Export needs Ladle's extra 'onnx'. Install it with: pip install {' '.join(lacking)}")
    module, example = Exported(model, graph).eval(), _example(model, graph, 3)
    names, batch = list(module(*example.values())), torch.export.Dim.DYNAMIC
    try:
        with _quiet():
            program = torch.onnx.export(
                module,
                tuple(example.values()),
                input_names=list(example),
                dynamic_shapes=(tuple({0: batch} for _ in example),),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise RunFailed(f"PyTorch cannot export this net: {str(error.__cause__ or error).splitlines()[0]}") from error
    assert program is not None
    _name_outputs(program.model.graph, names)
    proto = program.model_proto
    for node in proto.graph.node:
        del node.metadata_props[:]  # They hold stack traces, with this machine's paths.
    for value in [*proto.graph.input, *proto.graph.output]:
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    proto.metadata_props.add(key="ladle", value=json.dumps(_metadata(model)))
    content = proto.SerializeToString()
    with torch.backends.cudnn.flags(enabled=False):  # cuDNN's TF32 is too coarse to compare with.
        worst = max(_disagreement(content, module, _example(model, graph, count)) for count in CHECKED_BATCHES)
    if not worst <= TOLERANCE:
        raise RunFailed(f"onnxruntime and PyTorch disagree by {worst:.2g} of the output, so {path} is not written.")
    with writing(path) as file:
        file.write(content)
    return worst


def _name_outputs(graph: Any, names: list[str]) -> None:
    """Inner values are named after their operators, such as `embedding`, and have to give way."""
    for value in (value for node in graph for value in node.outputs if value.name in names):
        value.name = f"inner/{value.name}"
    for value, name in zip(graph.outputs, names, strict=True):
        value.name = name


def _metadata(model: "Model") -> dict[str, Any]:
    source = model.spec.source
    return {
        "format": FORMAT,
        "task": model.task,
        "classes": list(model.classes),
        "threshold": getattr(model, "threshold", None),
        "input": source.decoding() | source.method,
        "output": model.spec.made.decoding() if "reconstruct" in model.verbs or "decode" in model.verbs else None,
    }


def _example(model: "Model", graph: Graph, count: int) -> dict[str, Tensor]:
    random = np.random.default_rng(count)
    if not graph.takes_codes:
        return {"input": torch.from_numpy(model.spec.source.random(count, random)).to(model.device)}
    inputs = {"code": torch.from_numpy(random.standard_normal((count, model.net.code_size), np.float32))}
    if model.net.conditions:
        inputs["label"] = torch.from_numpy(random.integers(len(model.net.conditions), size=count))
    return {name: value.to(model.device) for name, value in inputs.items()}


def _disagreement(content: bytes, module: Exported, inputs: dict[str, Tensor]) -> float:
    import onnxruntime

    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        found = session.run(None, {name: value.numpy(force=True) for name, value in inputs.items()})
    except Exception as error:  # Its errors have no common base.
        raise RunFailed(f"onnxruntime cannot run the exported graph: {str(error).splitlines()[0]}") from error
    expected = [output.numpy(force=True) for output in module(*inputs.values()).values()]
    gaps = [
        np.abs(a - b).max() / max(np.abs(b).max(), 1e-3) if a.shape == b.shape else np.inf
        for a, b in zip(found, expected, strict=True)
    ]
    return float(np.nan_to_num(np.max(gaps), nan=np.inf))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
