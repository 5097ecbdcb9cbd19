"""Give a graph's large weights 8 bits. Heads, trees and memories keep theirs, since they are small or sensitive."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ladle.nets.encoders.onnx.tracing import write_quantized

LEAST_VALUES = 4096
WEIGHT_INPUTS = {"Conv": 1, "ConvTranspose": 1, "Gather": 0}


def to_int8(model: onnx.ModelProto) -> onnx.ModelProto | None:
    """Return the graph with 8-bit weights, or None if it has none that gain from it.

    A transformer's matrix products then run in integers, which is faster. Convolutions would be slower that way, so
    their weights and the tables of embeddings are only stored in 8 bits.
    """
    ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in model.graph.value_info}
    weights = {
        one.name: one
        for one in model.graph.initializer
        if one.data_type == one.FLOAT and len(one.dims) > 1 and np.prod(one.dims) >= LEAST_VALUES
    }
    products = [
        node.name
        for node in model.graph.node
        if node.op_type == "MatMul" and node.input[1] in weights and ranks.get(node.input[0], 0) > 2
    ]
    stored = {node.input[WEIGHT_INPUTS[node.op_type]] for node in model.graph.node if node.op_type in WEIGHT_INPUTS}
    for name in sorted(stored & weights.keys()):
        _store_in_8_bits(model.graph, weights[name])
    if not products:
        return model if stored & weights.keys() else None
    with tempfile.TemporaryDirectory(prefix="ladle-") as folder:
        model.graph.ClearField("value_info")  # The quantizer transposes weights, and then trips over their old shapes.
        write_quantized(model, file := Path(folder, "int8.onnx"), products)
        return onnx.load(file)


def _store_in_8_bits(graph: onnx.GraphProto, weight: onnx.TensorProto) -> None:
    """Each channel has its own scale. onnxruntime multiplies it out when it loads the graph."""
    name, values = weight.name, numpy_helper.to_array(weight)
    scale = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True).clip(min=1e-20) / np.float32(127)
    weight.CopyFrom(numpy_helper.from_array((values / scale).round().astype(np.int8), f"{name}/int8"))
    graph.initializer.append(numpy_helper.from_array(scale, f"{name}/scale"))
    graph.node.insert(0, helper.make_node("Mul", [f"{name}/float", f"{name}/scale"], [name]))
    graph.node.insert(0, helper.make_node("Cast", [f"{name}/int8"], [f"{name}/float"], to=onnx.TensorProto.FLOAT))
