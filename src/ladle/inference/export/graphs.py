"""Turn what a model computes into an ONNX graph, and check that against PyTorch."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ladle.data import Array, Codec, Text
from ladle.data.codecs.rows import RowCodec
from ladle.data.codecs.table import TableCodec
from ladle.errors import RunFailed, first_line
from ladle.inference.embeddings import encoders_of, from_source, to_source
from ladle.nets.encoders.onnx.tracing import quiet
from ladle.runtime.onnx_engine import open_session
from ladle.tensors import prepare

if TYPE_CHECKING:
    import onnx_ir
    from onnx import ModelProto

    from ladle.inference.model import Model

TOLERANCE = 1e-3  # As a share of an output's largest value.
CHECKED_BATCHES = (1, 5)


class Graph(NamedTuple):
    """What a model, or a half of one, computes: from the net's input or from codes, to named outputs."""

    function: Callable[..., dict[str, Tensor]]
    takes_codes: bool = False
    makes: str = ""  # The output that holds items, if any.
    has_free_sides: bool = False  # Whether it takes images of any height and width.

    @classmethod
    def of(cls, name: str, function: Callable[..., Tensor]) -> "Graph":
        """Return the graph of one of an engine's functions."""
        return cls(lambda *inputs: {name: function(*inputs)}, takes_codes=name == "decode")


class Exported(nn.Module):
    """This is a graph as a module. With `from_raw`, it goes through any encoders of a pipeline as well."""

    def __init__(self, model: "Model", graph: Graph, from_raw: bool = False) -> None:
        super().__init__()
        self.codec, self.graph, self.from_raw = model.codec, graph, from_raw
        self.takes = model.codec.source if from_raw else model.codec
        self.sizes, self.device = model.engine.sizes, model.device
        self.nets = nn.ModuleList(stage.net for stage in (model, *encoders_of(model.codec)))

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        if not self.graph.takes_codes:
            inputs = ((from_source if self.from_raw else prepare)(self.codec, *inputs),)
        outputs = self.graph.function(*inputs)
        if self.graph.makes:
            outputs[self.graph.makes] = to_source(self.codec, outputs[self.graph.makes])
        return outputs

    def example(self, count: int) -> dict[str, Array]:
        """Return the graph's inputs for so many made-up items."""
        random = np.random.default_rng(count)
        if self.graph.takes_codes:
            codes = {"code": random.standard_normal((count, self.sizes.code_size), np.float32)}
            return codes | (
                {"label": random.integers(known, size=count)} if (known := len(self.sizes.conditions)) else {}
            )
        items = _noise(self.takes, count, random)
        more = ((0, 0), (0, 8 + count), (0, 5 + 2 * count), (0, 0))
        return {"input": np.pad(items, more, "wrap") if self.graph.has_free_sides else items}

    def tensors(self, inputs: dict[str, Array]) -> tuple[Tensor, ...]:
        return tuple(torch.from_numpy(one).to(self.device) for one in inputs.values())


def to_onnx(module: Exported) -> tuple["ModelProto", float]:
    """Return the graph and its largest disagreement with PyTorch, or raise if that is past the tolerance."""
    from ladle.inference.export.splice import splice

    example = module.eval().example(3)
    names = list(module(*module.tensors(example)))
    free_axes = (0, 1, 2) if module.graph.has_free_sides else module.takes.free_axes
    try:
        with quiet():
            program = torch.onnx.export(
                module,
                module.tensors(example),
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
    if free_axes == (0, 1):
        proto.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "length"
    if not (worst := _disagreement(proto.SerializeToString(), module)) <= TOLERANCE:
        raise RunFailed(f"onnxruntime and PyTorch disagree by {worst:.2g} of the output, so nothing is written.")
    return proto, worst


def _name_outputs(graph: "onnx_ir.Graph", names: list[str]) -> None:
    """Inner values are named after their operators, such as `embedding`, and have to give way."""
    inner = [*graph.initializers.values(), *(value for node in graph for value in node.outputs)]
    for value in (value for value in inner if value.name in names):
        value.name = f"inner/{value.name}"
    for value, name in zip(graph.outputs, names, strict=True):
        value.name = name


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


def _disagreement(content: bytes, module: Exported) -> float:
    gaps, session = list[float](), open_session(content)
    for inputs in map(module.example, CHECKED_BATCHES):
        try:
            found = session.run(None, inputs)
        except Exception as error:  # Its errors have no common base.
            raise RunFailed(f"onnxruntime cannot run the exported graph: {first_line(error)}") from error
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN's TF32 is too coarse to compare with.
            gaps += map(gap, found, (one.numpy(force=True) for one in module(*module.tensors(inputs)).values()))
    return max(gaps)


def gap(found: Array, expected: Array) -> float:
    """Return the largest difference, as a share of the largest value. A missing input's features are NaN in both."""
    if found.shape != expected.shape or (np.isnan(found) != np.isnan(expected)).any():
        return np.inf
    found, expected = np.nan_to_num(found), np.nan_to_num(expected)
    return float(np.abs(found - expected).max() / max(np.abs(expected).max(), 1e-3))
