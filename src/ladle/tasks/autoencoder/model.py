"""A trained autoencoder."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ladle.data.dataset import Dataset
from ladle.data.items import Array
from ladle.inference.generative import GenerativeModel
from ladle.inference.model import Columns, Scores, records
from ladle.tasks.autoencoder.net import AutoencoderNet, kl_divergence
from ladle.tasks.autoencoder.scores import code_scores, error_scores


class AutoencoderModel(GenerativeModel):
    build_net = AutoencoderNet

    @property
    def verbs(self) -> tuple[str, ...]:  # type: ignore[override]
        return "embed", "decode", "reconstruct", "score", *["sample"] * self.net.variational, "eval"

    def reconstruct(self, inputs: Any) -> Array:
        """Each input, encoded and decoded: images as uint8 N x H x W x C, vectors as N x D."""
        return self.results(self.reconstruction, inputs)

    def reconstruction(self, batch: Tensor) -> Tensor:
        return torch.from_numpy(self.spec.to_array(self.net(batch)))

    def score(self, inputs: Any, maps: bool = False) -> np.recarray[Any, Any]:
        """A record for each input: `input`, `score`, `unusual`, `map` if asked for, and `error`.

        The score is the mean squared error of the reconstruction, and `map` is that error at each pixel, or for
        each value of a vector. An item is `unusual` if it scores above the threshold from the validation data.
        """
        return records(self.scored(inputs, maps))

    def scored(self, inputs: Any, maps: bool) -> Iterator[Columns]:
        for names, squares, errors in self.stream(self.net.errors, inputs):
            score = torch.from_numpy(squares).flatten(1).mean(dim=1).numpy()
            where = {"map": squares.mean(axis=1) if squares.ndim > 2 else squares} if maps else {}
            yield {"input": names, "score": score, "unusual": score > self.threshold, **where, "error": errors}

    @property
    def threshold(self) -> float:
        return self.card.settings["threshold"]

    def scores(self, data: Dataset, split: str) -> Scores:
        rows = data.rows(split)
        errors = self.on_rows(self.net.score, data, rows)
        scores = error_scores(errors, data.labels[rows], self.card.settings["normal"], self.threshold)
        if self.net.variational:
            mean, log_variance = self.on_rows(lambda batch: torch.cat(self.net.posterior(batch), 1), data, rows).chunk(
                2, 1
            )
            scores |= code_scores(mean, kl_divergence(mean, log_variance))
            scores |= self.judge(data, split).scores(partial(self.like, data, split))
        return scores
