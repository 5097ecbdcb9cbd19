"""A memory of good items, by which others are scored."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ladle.console import log
from ladle.data import Array, Index, Spec
from ladle.data.items import BadItem
from ladle.data.lazy import taken
from ladle.errors import listed
from ladle.evaluation.alarms import alarm_scores
from ladle.inference import Function, Graph, Model, Scores
from ladle.runtime.engine import Sizes
from ladle.tasks.anomaly.labels import is_defective
from ladle.tasks.anomaly.net import AnomalyNet
from ladle.tasks.anomaly.pixels import PixelAuc, read_mask
from ladle.tasks.anomaly.predictor import AnomalyPredictor
from ladle.tensors import Dataset


class Examined(NamedTuple):
    """About the items of a split."""

    rows: Array
    scores: Tensor
    embeddings: Tensor
    of_pixels: Scores


class AnomalyModel(AnomalyPredictor, Model):
    verbs = ("score", "embed", "eval", "export")
    build_net = AnomalyNet
    net: AnomalyNet

    @property
    def also_holds(self) -> str:
        return "The exception is its memory, which has deep features of patches of single items." * self.net.has_maps

    def functions(self) -> dict[str, Function]:
        return super().functions() | {"distances_and_embedding": self._distances_and_embedding}

    def _distances_and_embedding(self, batch: Tensor) -> Tensor:
        distances, embeddings = self.net(batch)
        return torch.cat([distances.flatten(1), embeddings], dim=1)

    def sizes(self) -> Sizes:
        return Sizes(embedding_size=self.net.embedding_size, grid=self.net.grid)

    def engine_scores(self, data: Dataset, split: str) -> Scores:
        return self.scores(data, split)

    def graphs(self) -> dict[str, Graph]:
        def whole(batch: Tensor) -> dict[str, Tensor]:
            distances, _ = self.net(batch)
            return {"score": distances.amax(dim=(1, 2)), "map": distances}

        return {"whole": Graph(whole)}

    def dataset(self, source: object, decode: Callable[[Index, Spec], Dataset] | None = None) -> Dataset:
        return super().dataset(source, decode or partial(Dataset.decode, in_tiles=True))

    def scores(self, data: Dataset, split: str) -> Scores:
        return self.scores_from(self.examined(data, split), data)

    def examined(self, data: Dataset, split: str) -> Examined:
        rows, defective, pixels = data.rows(split), is_defective(data), PixelAuc(self.threshold)
        if defective[rows].all() and len(kinds := np.unique(data.labels[rows])) > 1:
            log.warning(f"All of {listed(kinds)} count as defects. If one of them is good, rename it to 'good'.")
        scores, embeddings = [], []
        for row, one in zip(rows, self.findings(taken(data.index.to_decode, rows)), strict=True):
            scores.append(one.score)
            embeddings.append(one.embedding)
            if data.index.masks and self.net.has_maps:
                mask = self.mask(data, row, one.tiles.size) if defective[row] else np.zeros(one.tiles.size, bool)
                if mask is not None:
                    pixels.add(one.map, mask)
        return Examined(rows, torch.tensor(scores), torch.from_numpy(np.stack(embeddings)), pixels.scores())

    @staticmethod
    def mask(data: Dataset, row: int, size: tuple[int, ...]) -> Array | None:
        files = data.index.masks_of(row)
        try:
            return np.any([read_mask(file, size) for file in files], axis=0) if files else None
        except BadItem as error:
            log.warning(f"Going on without the mask {listed(files)}: {error}.")
            return None

    def scores_from(self, found: Examined, data: Dataset) -> Scores:
        defective, labels = is_defective(data)[found.rows], data.labels[found.rows]
        scores, alarms = alarm_scores(found.scores, defective, self.threshold), (found.scores > self.threshold).numpy()
        per_defect = {
            kind: {"detection_rate": float(alarms[labels == kind].mean()), "items": int((labels == kind).sum())}
            for kind in np.unique(labels[defective]).tolist()
        }
        return scores | found.of_pixels | ({"per_defect": per_defect} if per_defect else {})


MODEL = AnomalyModel
