"""Bring a face's five points onto a template, by turning, scaling and shifting the photo."""

import numpy as np

from ladle.data.items import Array

# The eyes, the tip of the nose and the corners of the mouth, from left to right in the picture, as x and y.
Template = tuple[tuple[float, float], ...]

ARCFACE_SIDE = 112
ARCFACE: Template = ((38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041))


def arcface_template(height: int, width: int) -> Template:
    """The template of ArcFace, SFace and most nets since. A narrower crop loses the sides."""
    scale = height / ARCFACE_SIDE
    return tuple((x * scale + (width - height) / 2, y * scale) for x, y in ARCFACE)


def similarity_transform(points: Array, template: Array) -> Array:
    """The 2 x 3 matrix with the least squared error. On complex numbers, turning and scaling is one product."""
    source, target = (xy[:, 0] + 1j * xy[:, 1] for xy in (points.astype(float), template.astype(float)))
    centred = source - source.mean()
    factor = np.vdot(centred, target) / np.vdot(centred, centred)
    shift = target.mean() - factor * source.mean()
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def moved(points: Array, matrix: Array) -> Array:
    return points @ matrix[:, :2].T + matrix[:, 2]


def inverse(matrix: Array) -> Array:
    return np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[:2]


def warp(pixels: Array, matrix: Array, size: tuple[int, int]) -> Array:
    """A picture of this height and width, black where the photo ends."""
    import cv2

    # Interpolation skips pixels where it reduces by more than half. So a large face is drawn larger, and averaged.
    zoom = max(1, int(1 / np.hypot(*matrix[0, :2])))
    larger = zoom * matrix + [[0, 0, (zoom - 1) / 2]] * 2
    drawn = cv2.warpAffine(pixels, larger, (zoom * size[1], zoom * size[0]), flags=cv2.INTER_LINEAR)
    return cv2.resize(drawn, size[::-1], interpolation=cv2.INTER_AREA)
