"""A trained segmenter."""

from dataclasses import replace

import numpy as np
from PIL import Image

from ladle.data import Array, Index
from ladle.data.codecs.image.pixels import resized_mask
from ladle.data.lazy import Lazy, taken
from ladle.errors import LadleError, RunFailed, listed
from ladle.inference import Function, Graph, Model, Scores
from ladle.tasks.segmenter.classes import is_void_name
from ladle.tasks.segmenter.misfits import without_misfits
from ladle.tasks.segmenter.net import build_net
from ladle.tasks.segmenter.predictor import SegmenterPredictor
from ladle.tasks.segmenter.scores import counts_of, scores_of
from ladle.tensors import Dataset


class SegmenterModel(SegmenterPredictor, Model):
    verbs = ("predict", "embed", "eval", "export")
    build_net = staticmethod(build_net)

    def open(self, source: object, grouped: bool = False) -> Index:
        """Outlines name their classes, and are drawn with the values that those names have in this model."""
        index, own = super().open(source, grouped), dict(zip(self.classes, self.masks.values, strict=True))
        names = [one.name for one in index.mask_classes] if index.has_outlines else []
        if all(own.get(name) == number or is_void_name(name) for number, name in enumerate(names)):
            return index
        if unknown := [name for name in names if name not in own and not is_void_name(name)]:
            raise LadleError(f"The model does not know the classes {listed(unknown)}. It knows {listed(self.classes)}.")
        values = np.array(
            [own.get(name, self.masks.void[0] if self.masks.void else own["background"]) for name in names], np.int32
        )
        return replace(
            index, target_images=Lazy(lambda mask: Image.fromarray(values[np.asarray(mask)]), index.target_images)
        )

    def functions(self) -> dict[str, Function]:
        return super().functions() | {"logits": self.net}

    def engine_scores(self, data: Dataset, split: str) -> Scores:
        return self.scores(data, split)

    def graphs(self) -> dict[str, Graph]:
        return {"whole": Graph(lambda batch: {"probs": self.net(batch).softmax(dim=1)})}

    def counts(self, data: Dataset, rows: Array) -> Array:
        """Return `counts_of` for some images, each at the size of its mask."""
        truths, names, masks = taken(data.index.target_images, rows), taken(data.index.names, rows), self.masks

        def count(row: int, classes: Array, error: str) -> Array:
            if error:
                raise RunFailed(f"{names[row]} can no longer be read: {error}.")
            return counts_at_size(classes, masks.whole(truths[row]), len(masks.names))

        return np.stack(list(self.segment(taken(data.index.items, rows), count)))

    def scores(self, data: Dataset, split: str) -> Scores:
        return scores_of(self.counts(data := without_misfits(data), data.rows(split)), self.classes)


def counts_at_size(answer: Array, truth: Array, classes: int) -> Array:
    return counts_of(resized_mask(answer, truth.shape), truth, classes)


MODEL = SegmenterModel
