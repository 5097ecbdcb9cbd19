"""Put the graphs of `net=onnx` into an exported model, where a stand-in operator has kept their place."""

import onnx
from onnx import helper
from torch import nn

from ladle.errors import RunFailed
from ladle.nets.encoders.onnx import OPERATOR, OnnxEncoder


def splice(model: onnx.ModelProto, net: nn.Module) -> None:
    encoders = {str(id(part)): part for part in net.modules() if isinstance(part, OnnxEncoder)}
    opset = next(one.version for one in model.opset_import if not one.domain)
    nodes = []
    for number, node in enumerate(model.graph.node):
        if f"{node.domain}::{node.op_type}" != OPERATOR:
            nodes.append(node)
            continue
        inner = _graph(encoders[node.attribute[0].s.decode()], opset, prefix=f"net{number}/")
        weights = {weight.name for weight in inner.initializer}  # Old files list them among the inputs.
        (entrance,) = (value.name for value in inner.input if value.name not in weights)
        nodes += [helper.make_node("Identity", node.input, [entrance]), *inner.node]
        nodes.append(helper.make_node("Flatten", [inner.output[0].name], node.output))
        model.graph.initializer.extend(inner.initializer)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)


def _graph(encoder: OnnxEncoder, opset: int, prefix: str) -> onnx.GraphProto:
    try:
        model = onnx.version_converter.convert_version(onnx.load_from_string(encoder.content), opset)
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        raise RunFailed(f"The file of net.path cannot be brought to ONNX's opset {opset}: {error}") from error
    return onnx.compose.add_prefix_graph(model.graph, prefix)
