"""A codec and a target together: what a net is sized from, and what `model.json` and `run.json` call `spec`."""

from dataclasses import dataclass
from typing import Self

from ladle.data.codecs import Codec, SavedFiles, fields_to_json, json_to_fields
from ladle.data.codecs.registry import codec_from_json
from ladle.data.targets import Target
from ladle.data.targets.classes import Classes
from ladle.data.targets.images import Images
from ladle.data.targets.tags import Tags
from ladle.data.targets.values import Values
from ladle.files import Json
from ladle.settings import Section

OF_CLASSES = ("shares", "min_recall", "min_precision", *Classes.calibration)
OTHER_TARGETS: dict[str, type[Tags | Values]] = {"tags": Tags, "values": Values}


@dataclass(frozen=True)
class Spec:
    codec: Codec
    target: Target

    @property
    def inputs(self) -> dict[str, Codec]:
        return self.codec.inputs

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codec.shape

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.classes

    @property
    def output(self) -> Codec:
        """The codec of what a decoder or a generator computes."""
        return self.target.codec if isinstance(self.target, Images) else self.codec

    def to_json(self) -> Json:
        """Classes lie among the codec's fields, and any other target is an object of its own."""
        content: Json = self.codec.to_json() | {"classes": [], "integer_labels": False, "target": None}
        match self.target:
            case Classes(names, are_integers):
                content |= {"classes": list(names), "integer_labels": are_integers}
                own, usual = fields_to_json(self.target), fields_to_json(Classes())
                content |= {key: own[key] for key in OF_CLASSES if own[key] != usual[key]}
            case Images(codec):
                content["target"] = Spec(codec, Classes()).to_json()
            case Tags() | Values():
                kind = next(name for name, kind in OTHER_TARGETS.items() if isinstance(self.target, kind))
                content["target"] = {"modality": kind, **fields_to_json(self.target)}
        return content

    @classmethod
    def from_json(cls, saved: Section, kept: SavedFiles | None = None) -> Self:
        content = dict(saved)
        own = json_to_fields({key: content.pop(key) for key in OF_CLASSES if key in content})
        target: Target = Classes(tuple(content.pop("classes")), content.pop("integer_labels"), **own)
        if (other := content.pop("target")) and other["modality"] in OTHER_TARGETS:
            target = OTHER_TARGETS[other["modality"]](**json_to_fields(other))
        elif other:
            target = Images(cls.from_json(other).codec)
        return cls(codec_from_json(content, kept or SavedFiles()), target)
