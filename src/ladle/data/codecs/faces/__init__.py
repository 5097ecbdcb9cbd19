"""The codec of faces in photos: `data.detector`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from ladle.console import log
from ladle.data.codecs import Codec, Decoded, Framing, SavedFiles
from ladle.data.codecs.faces.alignment import (
    ARCFACE,
    ARCFACE_SIDE,
    Template,
    arcface_template,
    similarity_transform,
    warp,
)
from ladle.data.codecs.faces.detector import Detection, detector_of
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.pixels import parse_size
from ladle.data.items import Array, BadItem, Item, Row, Subject
from ladle.data.model_files import model_file
from ladle.errors import LadleError
from ladle.files import Json, digest, writing

YUNET = "hf://opencv/face_detection_yunet@3cc26e7f1014a5ee5d74a42acee58bafc9d0a310/face_detection_yunet_2023mar.onnx"
FILE = "detector.onnx"
NO_FACE = "no face was found"


@dataclass(frozen=True, kw_only=True)
class FaceCodec(ImageCodec):
    """A photo decodes to its most prominent face, aligned. A face's place is its box, and then its five points."""

    variant = "faces"
    method = {"layout": "NHWC", "steps": ["YuNet's five points, onto the template by a similarity transform"]}
    place_length = 14
    no_subject = NO_FACE

    template: Template
    detector_digest: str
    detector: bytes = field(compare=False, repr=False)  # The content of `FILE`.

    @classmethod
    def around(cls, codec: Codec, detector: str, framing: Framing, template: Template | None) -> Self:
        """For the net that would else get `codec`. Only a net for faces has a `template`."""
        if not isinstance(codec, ImageCodec):
            raise LadleError(f"data.detector finds faces in photos, and this data is {codec.modality}s.")
        framing.refuse("face", "crop")
        height, width = parse_size("data.size", framing.size or ARCFACE_SIDE)
        content = model_file("data.detector", YUNET if detector == "yunet" else detector).read_bytes()
        detector_of(content).check(detector)
        log.info(f"The net sees each face by itself, aligned, at {height}x{width}.")
        return cls(
            shape=(3, height, width),
            bits=codec.bits,
            levels=codec.levels,
            deep_levels=codec.deep_levels,
            value_range=codec.value_range,
            template=arcface_template(height, width) if template is None or template == ARCFACE else template,
            detector_digest=digest(content),
            detector=content,
        )

    def decode(self, item: Item) -> Array:
        if not isinstance(item, Subject):
            return self._aligned(pixels := self._photo(item), self._places(pixels)[0])
        if item.error:
            raise BadItem(item.error)
        return self._aligned(self._photo(item.whole), np.array(item.place))

    def decode_subjects(self, items: Sequence[Item]) -> Decoded:
        found = []
        for row, item in enumerate(items):
            try:
                pixels = self._photo(item)
                found += [(row, place, self._aligned(pixels, place), "") for place in self._places(pixels)]
            except BadItem as error:
                found.append((row, np.zeros(self.place_length, np.float32), self.blank(), str(error)))
        rows, places, crops, errors = zip(*found, strict=True)
        return Decoded(np.array(rows), np.stack(places), np.stack(crops), list(errors))

    def _photo(self, item: Item) -> Array:
        pixels = self._from_array(item) if isinstance(item, Row) else self.read(item, 3)
        if pixels.shape[2] != 3:
            raise BadItem(f"expected 3 channels, not {pixels.shape[2]}")
        return pixels

    def _places(self, pixels: Array) -> list[Array]:
        if not (faces := detector_of(self.detector)(pixels)):
            raise BadItem(NO_FACE)
        frame = np.array(pixels.shape[1::-1])
        return [_place(face, frame) for face in sorted(faces, key=lambda face: -_prominence(face, frame))]

    def _aligned(self, pixels: Array, place: Array) -> Array:
        matrix = similarity_transform(place[4:].reshape(5, 2), np.array(self.template))
        return warp(pixels, matrix, (self.shape[1], self.shape[2]))

    def save(self, folder: Path) -> None:
        with writing(folder / FILE) as file:
            file.write(self.detector)

    def to_json(self) -> Json:
        return super().to_json() | {"template": [list(point) for point in self.template]}

    @classmethod
    def from_json(cls, content: Json, kept: SavedFiles) -> Codec:
        file = kept.folder and kept.folder / FILE
        detector = file.read_bytes() if file and file.is_file() else b""
        if file and digest(detector) != content["detector_digest"]:
            raise LadleError(f"{file} is missing or damaged.")
        template = tuple(map(tuple, content["template"]))
        return super().from_json({**content, "template": template, "detector": detector}, kept)


def _prominence(face: Detection, frame: Array) -> float:
    """Its size, which counts less towards the edges."""
    return float(face.size.mean() * (1 - np.linalg.norm(face.centre / frame - 0.5)) ** 2)


def _place(face: Detection, frame: Array) -> Array:
    start, end = ((face.centre + side * face.size / 2).clip(0, frame).round() for side in (-1, 1))
    return np.concatenate([start, end - start, face.points.ravel()]).astype(np.float32)
