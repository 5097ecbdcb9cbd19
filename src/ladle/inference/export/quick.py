"""Make the graph with which `ladle predict` answers for a few photos without importing torch."""

import contextlib

import numpy as np
import torch
from torch import Tensor, nn

from ladle.data import Codec
from ladle.data.codecs.image import ImageCodec
from ladle.nets import Net
from ladle.nets.encoders.onnx.tracing import traced
from ladle.runtime.onnx_engine import open_session
from ladle.tensors import to_tensor

MOST_WEIGHTS = 5 * 10**7  # The graph holds them a second time.
TOLERANCE = 1e-4  # As a share of the largest output.


class OfStored(nn.Module):
    def __init__(self, net: Net, codec: Codec) -> None:
        super().__init__()
        self.net, self.codec = net, codec

    def forward(self, stored: Tensor) -> Tensor:
        return self.net(to_tensor(self.codec, stored))


def quick_graph(net: Net, codec: Codec, device: torch.device) -> bytes | None:
    """Return the graph of a net of images, if it can be traced and then gives the same outputs."""
    if type(codec) is not ImageCodec or sum(one.numel() for one in net.parameters() if one.ndim > 1) > MOST_WEIGHTS:
        return None
    from ladle.inference.export.splice import splice

    blank, module = codec.blank(), OfStored(net, codec).eval()
    stored = (np.random.default_rng(0).random((2, *blank.shape)) * (256 if blank.dtype.kind in "iu" else 1)).astype(
        blank.dtype
    )
    try:
        with contextlib.suppress(Exception), torch.no_grad():  # The tracer and the runtime refuse in many ways.
            splice(proto := traced(module.cpu(), torch.from_numpy(stored[:1]), "outputs"), module)
            expected = module(torch.from_numpy(stored)).numpy()
            session = open_session(graph := proto.SerializeToString())
            found = np.concatenate([session.run(None, {"input": one[None]})[0] for one in stored])
            return graph if np.abs(found - expected).max() <= TOLERANCE * np.abs(expected).max() else None
        return None
    finally:
        net.to(device)
