"""Turn a module into an ONNX graph by tracing it, which takes a tenth of the time of `torch.export`."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from onnx import ModelProto

OPSET = 17


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Silence the exporters, which have much to say about their own workings."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


@torch.no_grad()
def traced(module: nn.Module, example: Tensor, output: str = "output") -> "ModelProto":
    """Return the graph of a module in evaluation mode, for inputs of exactly this shape."""
    import onnx

    content = io.BytesIO()
    with quiet():
        torch.onnx.export(
            module,
            (example,),
            cast(str, content),
            input_names=["input"],
            output_names=[output],
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(content.getvalue())
    for node in model.graph.node:
        node.ClearField("doc_string")  # It may hold a stack trace, with this machine's paths.
    return model


def write_quantized(model: "ModelProto", file: Path, products: list[str] | None = None) -> None:
    """Write a graph whose matrix products, or those that are named, run in 8 bits."""
    from onnxruntime.quantization import quantize_dynamic

    with quiet():  # Weights of the full range overflow the sums of a processor without VNNI.
        quantize_dynamic(model, file, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=products)


def write_int8(of_one_item: "ModelProto", file: Path) -> None:
    """Write a graph that runs another on each item of a batch, with 8-bit weights in its matrix products.

    Activations are scaled by their own range as they come, so in one pass items would change each other's features.
    """
    import onnx
    from onnx import helper

    write_quantized(of_one_item, file)
    body, ends = (inner := onnx.load(file)).graph, []
    for name, value in (("items", body.input[0]), ("features", body.output[0])):
        shape = [side.dim_value or None for side in value.type.tensor_type.shape.dim]
        ends.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape]))
    scan = helper.make_node("Scan", ["items"], ["features"], body=body, num_scan_inputs=1)
    graph = helper.make_graph([scan], "each_item", ends[:1], ends[1:])
    onnx.save(helper.make_model(graph, opset_imports=inner.opset_import, ir_version=inner.ir_version), file)
