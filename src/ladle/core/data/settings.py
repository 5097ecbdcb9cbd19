"""Read the `data` section, and pick the codec that it calls for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ladle.console import muted
from ladle.data import Index, Reading, Spec
from ladle.data.codecs import Codec, Framing
from ladle.data.codecs.faces import FaceCodec
from ladle.data.codecs.registry import codec_class, infer_codec, row_codec
from ladle.data.codecs.series import SeriesCodec, is_matrix, looks_like_series
from ladle.data.items import TableRow
from ladle.data.sources.settings import SourceSettings
from ladle.errors import LadleError
from ladle.inference import Model
from ladle.nets.encoders.hub import hub_codec, is_hub
from ladle.nets.encoders.onnx import OnnxFile, is_onnx
from ladle.settings import Count, Section, Share, Whole, defaults

DATA = defaults("data/files")


@dataclass(frozen=True, kw_only=True)
class DataSettings(Framing, SourceSettings):
    """The `data` section, apart from `path`."""

    batch_size: Count = DATA["batch_size"]
    val_fraction: Share = DATA["val_fraction"]
    test_fraction: Share = DATA["test_fraction"]
    split_seed: Whole = DATA["split_seed"]
    splits: str | None = None
    cache_features: bool = DATA["cache_features"]
    final: bool = False  # This is set in the final fit on time-ordered data, which holds nothing out.
    untested: bool = False  # This is set by an estimator of scikit-learn, whose caller does the testing.
    preprocess: Section | None = None
    encoder: Model | None = None
    detector: str | None = None
    net: Section | None = None  # The `net` section, since a pretrained encoder dictates the codec.

    @property
    def shares(self) -> Mapping[str, float]:
        if self.val_fraction + self.test_fraction >= 1:
            raise LadleError("data.val_fraction and data.test_fraction leave nothing to train on. Lower them.")
        test = {} if self.untested else {"test": self.test_fraction}
        return {} if self.final else test | {"val": self.val_fraction}

    @cached_property
    def onnx(self) -> OnnxFile | None:
        return OnnxFile.of(net) if is_onnx(net := self.net or {}) else None

    @property
    def is_joint(self) -> bool:
        return (self.net or {}).get("name") == "joint"

    def decided(self, recorded: Spec | None) -> Reading:
        """Return what `data.encoder`, or the run's own record, has already settled about how the data is read."""
        classes = recorded.classes if recorded else ()
        if self.encoder is not None:
            return Reading(saved=self.encoder.codec.source.columns, classes=classes)
        is_plain_vectors = recorded is not None and recorded.codec.modality == "vector" and not recorded.codec.columns
        columns = recorded.codec.columns if recorded else ()
        return Reading(
            saved=() if is_plain_vectors else None, recorded=columns, classes=classes, takes_several=self.is_joint
        )

    def codec(self, index: Index) -> Codec:
        codec = self._codec_of_items(index) if self.detector is None else self._codec_of_faces(index, self.detector)
        return replace(codec, preprocess=dict(self.preprocess) if self.preprocess else None)

    def _codec_of_items(self, index: Index) -> Codec:
        if self.encoder is not None:
            return self.encoder.embedding_codec()
        if is_hub(net := self.net or {}):
            return hub_codec(net, index, self)
        if self.is_joint and isinstance(index.items[0], TableRow):
            return row_codec(index, self, lambda own, framing: hub_codec(net[codec_class(own).modality], own, framing))
        first, name = index.items[0], net.get("name")
        if (name == "rocket" and is_matrix(first)) or (name in ("linear", "trees") and looks_like_series(first)):
            return SeriesCodec.infer([first], self)
        return self.onnx.codec(index, self) if self.onnx else infer_codec(index, self)

    def _codec_of_faces(self, index: Index, detector: str) -> Codec:
        with muted():  # Its notes say how whole photos are resized, and the net will see only the faces.
            codec = self._codec_of_items(index)
        if index.target_images:
            raise LadleError("data.detector crops the inputs, so they would no longer fit their target images.")
        net_sets_size = codec.layout == "planes" and (self.onnx is not None or is_hub(self.net or {}))
        framing = replace(self, size="{}x{}".format(*codec.shape[-2:])) if net_sets_size else self
        return FaceCodec.around(codec, detector, framing, self.onnx.template if self.onnx else None)
