"""A trained autoencoder."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array, Item
from ladle.evaluation.judge import SampleScorer
from ladle.inference import Columns, GenerativeModel, Graph, Records, Scores, records
from ladle.tasks.autoencoder.net import AutoencoderNet, Reconstructor, build_net, kl_divergence, squared_errors
from ladle.tasks.autoencoder.scores import anomaly_scores, code_scores, error_scores, is_anomalous, measured
from ladle.tensors import Batch, Dataset, to_array

VERBS = ("embed", "decode", "reconstruct", "score", "sample", "eval", "export")


class AutoencoderModel(GenerativeModel):
    build_net = staticmethod(build_net)
    net: Reconstructor

    @property
    def invertible(self) -> bool:  # type: ignore[override]
        return self.spec.output is self.codec

    def invert(self, embeddings: Tensor) -> Tensor:
        return self.net.decode(embeddings)

    @property
    def verbs(self) -> tuple[str, ...]:  # type: ignore[override]
        has = {"decode": self.net.defines("decode"), "score": self.invertible, "sample": self.net.variational}
        return tuple(verb for verb in VERBS if has.get(verb, True))

    def reconstruct(self, inputs: object) -> Array:
        """Each input, encoded and decoded: images as uint8 N x H x W x C, sounds as N x samples, vectors as N x D."""
        return self.results(self.reconstruction, inputs)

    def reconstruction(self, batch: Tensor) -> Tensor:
        return torch.from_numpy(to_array(self.spec.output, self.net(batch)))

    def score(self, inputs: object, maps: bool = False) -> Records:
        """A record for each input: `input`, `score`, `unusual`, `map` if asked for, and `error`.

        The score is the mean squared error of the reconstruction, and `map` is that error at each pixel, or for
        each value of a vector. An item is `unusual` if it scores above the threshold from the validation data.
        """
        return records(self.require_verb("score").scored(inputs, maps))

    def scored(self, inputs: object, maps: bool) -> Iterator[Columns]:
        for names, squares, errors in self.stream(self.net.errors, inputs):
            score = torch.from_numpy(squares).flatten(1).mean(dim=1).numpy()
            where = {"map": squares.mean(axis=1) if squares.ndim > 2 else squares} if maps else {}
            yield {
                "input": names,
                "score": score,
                "unusual": score > self.card.settings["threshold"],
                **where,
                "error": errors,
            }

    def draw_map(self, item: Item, squares: Array) -> Array:
        """Black is no error, and white the full range."""
        return (np.sqrt(squares).clip(0, 1) * 255).round().astype(np.uint8)[..., None]

    def graphs(self) -> dict[str, Graph]:
        def whole(batch: Tensor) -> dict[str, Tensor]:
            found = {"output": self.net(batch)}
            if self.invertible:
                found["score"] = squared_errors(found["output"], batch, self.net.unit).flatten(1).mean(dim=1)
            return found

        graphs = {
            "whole": Graph(whole, makes="output"),
            "encoder": Graph(lambda batch: {"code": self.net.embed(batch)}),
        }
        if "decode" in self.verbs:
            graphs["decoder"] = Graph(
                lambda codes: {"output": self.net.decode(codes)}, takes_codes_of=self.net, makes="output"
            )
        return graphs

    def scores(self, data: Dataset, split: str) -> Scores:
        return self.scores_from(measured(partial(self.apply, self.net), data, data.rows(split)), data, split)

    def scores_from(self, found: Batch, data: Dataset, split: str) -> Scores:
        scores = error_scores(found)
        if self.invertible:
            anomalous = is_anomalous(data.labels[data.rows(split)], self.card.settings["normal"])
            scores |= anomaly_scores(found["mse"], anomalous, self.card.settings["threshold"])
        if isinstance(net := self.net, AutoencoderNet) and net.variational:
            both = self.on_rows(lambda batch: torch.cat(net.posterior(batch), dim=1), data, data.rows(split))
            mean, log_variance = both.chunk(2, dim=1)
            scores |= code_scores(mean, kl_divergence(mean, log_variance))
            scores |= SampleScorer(self, data, split).scores(partial(self.sample_like, data, split))
        return scores


MODEL = AutoencoderModel
