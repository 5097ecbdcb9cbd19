"""What an ONNX file does not say by its graph: the input that it expects, and what its cosines mean."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from annotated_types import Gt, Len, Lt

from ladle.data.codecs.faces.alignment import ARCFACE
from ladle.errors import LadleError, listed, unknown
from ladle.settings import Positive, Section, build

Cosine = Annotated[float, Gt(-1), Lt(1)]
Pair = Annotated[list[float], Len(2, 2)]


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    mean: Annotated[list[float], Len(3, 3)]  # Of red, green and blue, from 0 to 255.
    std: Annotated[list[Positive], Len(3, 3)]
    bgr: bool = False
    template: Annotated[list[Pair], Len(5, 5)] | None = None  # For faces: where their five points belong.
    threshold: Cosine | None = None
    false_accepts: Annotated[list[Pair], Len(2)] | None = None  # Rates, from the highest, each with its threshold.

    @property
    def rates(self) -> list[list[float]] | None:
        """With only a threshold, assume that it accepts one stranger in a thousand, and that most lie about 0."""
        if self.false_accepts or self.threshold is None:
            return self.false_accepts
        return [[0.5, min(0.0, self.threshold - 0.01)], [0.001, self.threshold]]

    def __post_init__(self) -> None:
        points = [[1.0, -1.0], *(self.false_accepts or []), [0.0, 1.0]]
        if not all(rate > lower and cosine < higher for (rate, cosine), (lower, higher) in pairwise(points)):
            raise LadleError("net.preprocessing.false_accepts should have falling rates with rising cosines.")


TEMPLATE = [list(point) for point in ARCFACE]
NAMED: dict[str, Section] = {
    "sface": {"mean": [0, 0, 0], "std": [1, 1, 1], "template": TEMPLATE, "threshold": 0.363},  # OpenCV's threshold.
    "arcface": {"mean": [127.5] * 3, "std": [127.5] * 3, "template": TEMPLATE, "threshold": 0.4},
    "imagenet": {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]},
}


def read_preprocessing(asked: str | Section, file: Path, metadata: Mapping[str, str]) -> Preprocessing:
    if asked == "auto" and "preprocessing" in metadata:
        try:
            asked = dict(json.loads(metadata["preprocessing"]))
        except (ValueError, TypeError) as error:
            raise LadleError(f"The preprocessing in the metadata of {file} is not a JSON object.") from error
    elif asked == "auto" and "sface" in file.name.lower():
        asked = "sface"
    elif asked == "auto":
        raise LadleError(f"{file.name} does not say what input it expects. Set net.preprocessing: {listed(NAMED)}.")
    if isinstance(asked, str) and asked not in NAMED:
        raise unknown("net.preprocessing", asked, NAMED)
    return build(Preprocessing, "net.preprocessing", NAMED[asked] if isinstance(asked, str) else asked)
