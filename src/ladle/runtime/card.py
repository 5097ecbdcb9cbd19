"""A model's card says all about it but its weights."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ladle.data import Array, Reading, Spec
from ladle.data.codecs import SavedFiles
from ladle.files import Json


@dataclass(frozen=True)
class Card:
    task: str
    net: Json
    spec: Spec
    settings: Json  # What the task keeps beside the weights, such as a threshold.
    data: Reading  # How its training data was read.
    code: Json = field(default_factory=dict)  # It names a user's task, or a user's `module` that builds the net.
    folder: Path | None = None  # Where it was read from.
    arrays: dict[str, Array] = field(default_factory=dict)  # Settings that are too large for JSON.
    readme: str = ""  # The model card, for people.

    def to_json(self) -> Json:
        saved = {key: value for key, value in vars(self).items() if key not in ("folder", "arrays", "readme")}
        return saved | {"spec": self.spec.to_json(), "data": self.data.keys()}

    @classmethod
    def from_json(cls, content: Json, kept: SavedFiles) -> Self:
        spec, reading = Spec.from_json(content["spec"], kept), Reading(**content["data"])
        net, code = dict(content["net"]), dict(content["code"])
        return cls(content["task"], net, spec, content["settings"], reading, code, kept.folder)
