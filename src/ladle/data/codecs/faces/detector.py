"""Find the faces in a photo of any size and orientation, with YuNet.

YuNet knows roughly upright faces of 10 to 300 px. So it first scans reduced copies of the photo for candidates, and
then takes a close look at each, upright and at one size. That places the five points, and weeds out what is no face.
"""

import itertools
import os
import threading
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from ladle.data.codecs.faces.alignment import inverse, moved, warp
from ladle.data.items import Array
from ladle.errors import LadleError

# The first copy has a quarter of the photo's side, within about these numbers of pixels.
SCAN_PIXELS = 640 * 480, 1280 * 960
SCAN_STEP = 4  # Between the sides of one copy and the next.
LARGEST_FACE = 300
CLOSE_SIDE, CLOSE_FACE = 128, 72
CANDIDATE, FACE, SURE = 0.5, 0.8, 0.9  # YuNet's scores.
QUARTER_TURN = np.pi / 2


class Detection(NamedTuple):
    centre: Array  # x and y.
    size: Array  # The width and height of its box.
    points: Array  # 5 x 2, as in a template.
    score: float

    def through(self, matrix: Array) -> "Detection":
        """As it lies in another picture. A box stays level, so it turns only by quarters."""
        along, across = np.abs(matrix[0, :2])
        size = np.hypot(along, across) * (self.size if along >= across else self.size[::-1])
        return Detection(moved(self.centre, matrix), size, moved(self.points, matrix), self.score)

    def covers(self, other: "Detection") -> bool:
        """Whether both are of one face."""
        return bool((np.abs(self.centre - other.centre) < np.minimum(self.size, other.size) / 2).all())

    @property
    def tilt(self) -> float:
        """The angle from straight down of the line from the eyes to the mouth."""
        x, y = self.points[3:].mean(axis=0) - self.points[:2].mean(axis=0)
        return float(np.arctan2(-x, y))


class Detector:
    def __init__(self, model: bytes) -> None:
        if not find_spec("cv2"):
            raise LadleError("Faces need Ladle's extra 'faces': pip install opencv-python-headless onnxruntime")
        os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")  # OpenCV 5 warns about its own defaults.
        self.model, self._of_thread = model, threading.local()

    def check(self, name: str) -> None:
        import cv2

        try:
            self._detect("close", np.zeros((CLOSE_SIDE, CLOSE_SIDE, 3), np.uint8))
        except cv2.error as error:
            raise LadleError(
                f"OpenCV cannot use {name} as a face detector. Set data.detector=FILE to an ONNX file of YuNet, "
                "from 2023 or later."
            ) from error

    def __call__(self, pixels: Array) -> list[Detection]:
        """The faces in an RGB photo. It is turned on its sides and over only if it shows none as it is."""
        for turns in (0, 1, 3, 2):
            candidates = _distinct(list(self._scan(pixels, turns)))
            if faces := _distinct([face for one in candidates if (face := self._confirmed(pixels, one))]):
                return faces
        return []

    def _scan(self, pixels: Array, turns: int) -> Iterator[Detection]:
        import cv2

        area = pixels.shape[0] * pixels.shape[1]
        step = max(1, round((area / np.clip(area / SCAN_STEP**2, *SCAN_PIXELS)) ** 0.5))
        copy, reduction = pixels, 1
        for level in itertools.count():
            height, width = (max(1, side // step) for side in copy.shape[:2])
            # By a whole factor, which is several times faster than any other.
            copy = cv2.resize(copy[: step * height, : step * width], (width, height), interpolation=cv2.INTER_AREA)
            turned, reduction, step = np.rot90(copy, turns), reduction * step, SCAN_STEP
            centre = np.array([width, height]) * reduction / 2
            back = inverse(_view(centre, turns * QUARTER_TURN, 1 / reduction, turned.shape[1::-1]))
            yield from (found.through(back) for found in self._detect(f"scan {level}", turned))
            if min(height, width) <= LARGEST_FACE:
                return

    def _confirmed(self, pixels: Array, candidate: Detection) -> Detection | None:
        """YuNet also fires on a face that lies on its side, with wrong points. Upright it scores higher."""
        looks = []
        for turns in range(4):
            looks += self._close_look(pixels, candidate, candidate.tilt + turns * QUARTER_TURN)
            if looks and looks[-1].score >= SURE:
                return looks[-1]
        if not looks:
            return None
        best = max(looks, key=lambda look: look.score)
        best = max([best, *self._close_look(pixels, best, best.tilt)], key=lambda look: look.score)
        return best if best.score >= FACE else None

    def _close_look(self, pixels: Array, candidate: Detection, angle: float) -> list[Detection]:
        size = CLOSE_SIDE, CLOSE_SIDE
        matrix = _view(candidate.centre, angle, CLOSE_FACE / candidate.size.max(), size)
        found = (one.through(inverse(matrix)) for one in self._detect("close", warp(pixels, matrix, size)))
        return [one for one in found if one.covers(candidate)][:1]

    def _detect(self, use: str, pixels: Array) -> list[Detection]:
        """OpenCV's detector serves one thread, and is slow to change its size. So each use has its own."""
        import cv2

        detectors, size = vars(self._of_thread), pixels.shape[1::-1]
        if use not in detectors:
            model, no_config = np.frombuffer(self.model, np.uint8), np.zeros(0, np.uint8)
            detectors[use] = cv2.FaceDetectorYN.create("onnx", model, no_config, size, CANDIDATE)
        detectors[use].setInputSize(size)
        _, rows = detectors[use].detect(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
        return [
            Detection(row[:2] + row[2:4] / 2, row[2:4], row[4:14].reshape(5, 2), float(row[14]))
            for row in (() if rows is None else rows)
        ]


@lru_cache(maxsize=2)
def detector_of(model: bytes) -> Detector:
    return Detector(model)


def _view(centre: Array, angle: float, scale: float, size: tuple[int, ...]) -> Array:
    """The matrix that puts `centre` in the middle of a picture of this width and height, and undoes a tilt."""
    cosine, sine = scale * np.cos(angle), scale * np.sin(angle)
    turn = np.array([[cosine, sine], [-sine, cosine]])
    return np.column_stack([turn, np.array(size) / 2 - turn @ centre])


def _distinct(detections: list[Detection]) -> list[Detection]:
    kept: list[Detection] = []
    for one in sorted(detections, key=lambda one: -one.score):
        if not any(one.covers(other) for other in kept):
            kept.append(one)
    return kept
