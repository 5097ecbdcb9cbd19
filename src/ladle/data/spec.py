"""A codec and a target together: what a net is sized from, and what `model.json` and `run.json` call `spec`."""

from dataclasses import dataclass
from typing import Self

from ladle.data.codecs import Codec, LoadEncoder
from ladle.data.codecs.registry import CODECS
from ladle.data.targets import Target
from ladle.data.targets.classes import Classes
from ladle.data.targets.images import Images
from ladle.files import Json
from ladle.settings import Section


@dataclass(frozen=True)
class Spec:
    codec: Codec
    target: Target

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
        """In format 1, classes lie among the codec's fields, and any other target is an object of its own."""
        content: Json = self.codec.to_json() | {"classes": [], "integer_labels": False, "target": None}
        match self.target:
            case Classes(names, are_integers):
                content |= {"classes": list(names), "integer_labels": are_integers}
            case Images(codec):
                content["target"] = Spec(codec, Classes()).to_json()
        return content

    @classmethod
    def from_json(cls, saved: Section, load_encoder: LoadEncoder = lambda: None) -> Self:
        content = dict(saved)
        target: Target = Classes(tuple(content.pop("classes")), content.pop("integer_labels"))
        if other := content.pop("target"):
            target = Images(cls.from_json(other).codec)
        return cls(CODECS[content["modality"]].from_json(content, load_encoder), target)
