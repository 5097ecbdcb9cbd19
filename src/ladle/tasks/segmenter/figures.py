"""Show how each class does, and the images that go worst."""

from pathlib import Path

import numpy as np

from ladle.data import Array
from ladle.data.codecs.image.pixels import resized_mask
from ladle.data.lazy import taken
from ladle.report import Figure, Table, draw, side_by_side
from ladle.tasks.segmenter.model import SegmenterModel
from ladle.tasks.segmenter.scores import mean_iou, scores_of
from ladle.tensors import Dataset

SHOWN = 6


def figures(model: SegmenterModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    return figures_from(model.counts(data, rows := data.rows(split)), model, data, rows)


def figures_from(counts: Array, model: SegmenterModel, data: Dataset, rows: Array) -> list[Figure]:
    masks, each = model.masks, np.array([mean_iou(one[None]) for one in counts])
    order, per_class = np.argsort(each, kind="stable"), scores_of(counts, masks.names)["per_class"]

    def small(row: int, classes: Array, error: str) -> Array:
        return masks.shown[resized_mask(classes, data.codec.shape[1:])]

    def table(name: str, title: str, places: Array) -> Table:
        own, cells = rows[places], [(float(each[at]), data.index.names[rows[at]]) for at in places]
        answers = np.stack(list(model.segment(taken(data.index.items, own), small)))
        drawn = side_by_side(draw(data.codec, data.inputs(own)), draw(masks, data.truth(own)), answers)
        return Table(
            name, title, ("iou", "input"), cells, drawn, note="The image, its mask and the answer. Void is white."
        )

    swatches = [np.tile(masks.shown[masks.names.index(name)], (1, 8, 8, 1)) for name in per_class]
    cells = [(name, *own.values()) for name, own in per_class.items()]
    return [
        Table("classes", "The classes", ("class", "iou", "dice", "share"), cells, swatches, shows_items=False),
        table("worst", "The worst images", order[:SHOWN]),
        table("typical", "Typical images", order[max(0, (len(order) - SHOWN) // 2) :][:SHOWN]),
    ]
