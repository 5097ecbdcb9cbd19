"""`net=onnx`: a frozen embedding of images, run by onnxruntime on the CPU."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from ladle.data import Codec, Index
from ladle.data.codecs import Framing
from ladle.data.codecs.faces.alignment import Template
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.registry import codec_class
from ladle.data.model_files import model_file
from ladle.errors import LadleError
from ladle.files import Json
from ladle.nets.encoders.features import Features
from ladle.nets.encoders.onnx.preprocessing import Cosine, Preprocessing, read_preprocessing
from ladle.nets.encoders.onnx.session import Session
from ladle.settings import Count, Section, check, defaults
from ladle.user_code import TARGET

OPERATOR = "ladle::Net"  # What stands for the file while a model is exported.


def is_onnx(section: Section) -> bool:
    return section.get("name") == "onnx" and TARGET not in section


class OnnxFile(NamedTuple):
    path: Path
    session: Session
    preprocessing: Preprocessing

    @classmethod
    def of(cls, section: Section) -> Self:
        values = {**defaults("net/onnx"), **section}
        path = model_file("net.path", check("net.path", values["path"], str))
        session = Session(path.read_bytes(), path.name)
        asked = check("net.preprocessing", values["preprocessing"], str | Section)
        preprocessing = read_preprocessing(asked, path, session.metadata)
        if (threshold := check("net.threshold", values["threshold"], Cosine | None)) is not None:
            preprocessing = replace(preprocessing, threshold=threshold, false_accepts=preprocessing.rates)
        return cls(path, session, preprocessing)

    @property
    def template(self) -> Template | None:
        return tuple((x, y) for x, y in self.preprocessing.template or ()) or None

    def codec(self, index: Index, framing: Framing) -> Codec:
        """Images of the size that the net takes."""
        if (modality := codec_class(index).modality) != "image":
            raise LadleError(f"net=onnx is for images, and this data is {modality}s.")
        own = "{}x{}".format(*self.session.size) if all(self.session.size) else None
        usual = 112 if self.template else 224
        return ImageCodec.infer(index.sample(index.items), replace(framing, size=own or framing.size or usual))


class StandIn(torch.autograd.Function):
    """This keeps the file's place in a graph that is traced."""

    @staticmethod
    def forward(context: object, batch: Tensor, encoder: "OnnxEncoder") -> Tensor:
        return batch.new_zeros(len(batch), encoder.features)

    @staticmethod
    def symbolic(graph: torch.Graph, batch: torch.Value, encoder: "OnnxEncoder") -> torch.Value:
        features = graph.op(OPERATOR, batch, id_s=str(id(encoder)))  # type: ignore[attr-defined]
        return features.setType(batch.type().with_sizes([None, encoder.features]))


class OnnxEncoder(nn.Module):
    """The file's bytes are its one weight, so they are saved and loaded like any net's.

    A saved model has no `path`. It has `saved`: the number of those bytes, and of the features.
    """

    goes_by_item = False  # Whether its graph takes a batch's items one by one anyway.

    def __init__(
        self,
        codec: Codec,
        *,
        path: str | None,
        preprocessing: str | Section,
        threshold: Cosine | None,
        saved: dict[str, Count] | None,
    ) -> None:
        super().__init__()
        if codec.layout != "planes" or codec.shape[0] not in (1, 3):
            raise LadleError(f"net=onnx takes grey or colour images, not {codec.modality}s of shape {codec.shape}.")
        self._session: Session | None = None
        if saved:
            content = torch.zeros(saved["bytes"], dtype=torch.uint8)
            self.preprocessing = read_preprocessing(preprocessing, Path("model.json"), {})
        else:
            file = OnnxFile.of({"path": path, "preprocessing": preprocessing, "threshold": threshold})
            content = torch.frombuffer(bytearray(file.path.read_bytes()), dtype=torch.uint8)
            self._session, self.preprocessing = None if self.goes_by_item else file.session, file.preprocessing
            self.credit = file.path.name, None
        self.file = nn.Parameter(content, requires_grad=False)
        self.features: int = saved["features"] if saved else self(torch.zeros(2, *codec.shape)).pooled.shape[1]
        self.register_load_state_dict_post_hook(OnnxEncoder._forget_session)

    def __getstate__(self) -> Json:
        return super().__getstate__() | {"_session": None}  # It cannot be copied, and is started again on demand.

    def _forget_session(self, _: object) -> None:
        self._session = None

    @property
    def content(self) -> bytes:
        return self.file.numpy(force=True).tobytes()

    @property
    def session(self) -> Session:
        threads = torch.get_num_threads() if self.goes_by_item else None
        self._session = self._session or Session(self.content, "The saved net", threads)
        return self._session

    def architecture(self) -> Json:
        saved = {"bytes": len(self.file), "features": self.features}
        return {"path": None, "preprocessing": asdict(self.preprocessing), "saved": saved}

    def forward(self, batch: Tensor) -> Features:
        mean, std = (batch.new_tensor(v).view(3, 1, 1) for v in (self.preprocessing.mean, self.preprocessing.std))
        batch = (255 * batch.float() - mean) / std  # This broadcasts a grey image to three channels.
        if self.preprocessing.bgr:
            batch = batch.flip(1)
        if self.session.channels_last:
            batch = batch.permute(0, 2, 3, 1)
        if torch.compiler.is_exporting():
            shape = batch.shape[0], self.features
            stand_in = torch.onnx.ops.symbolic(OPERATOR, [batch], {"id": str(id(self))}, dtype=batch.dtype, shape=shape)
            return Features(stand_in)
        if torch.jit.is_tracing():
            return Features(StandIn.apply(batch, self))
        return Features(torch.from_numpy(self.session(batch.contiguous().numpy(force=True))).to(batch.device))
