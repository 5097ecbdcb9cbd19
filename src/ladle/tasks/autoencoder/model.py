"""A trained autoencoder."""

from functools import partial

import torch
from torch import Tensor

from ladle.evaluation.judge import SampleScorer
from ladle.inference import Function, GenerativeModel, Graph, Scores
from ladle.tasks.autoencoder.net import AutoencoderNet, Reconstructor, build_net, kl_divergence, squared_errors
from ladle.tasks.autoencoder.predictor import AutoencoderPredictor
from ladle.tasks.autoencoder.scores import anomaly_scores, code_scores, error_scores, is_anomalous, measured
from ladle.tensors import Batch, Dataset

VERBS = ("embed", "decode", "reconstruct", "score", "sample", "eval", "export")


class AutoencoderModel(AutoencoderPredictor, GenerativeModel):
    build_net = staticmethod(build_net)
    net: Reconstructor

    @property
    def verbs(self) -> tuple[str, ...]:  # type: ignore[override]
        has = {"decode": self.net.defines("decode"), "score": self.invertible, "sample": self.net.variational}
        return tuple(verb for verb in VERBS if has.get(verb, True))

    def functions(self) -> dict[str, Function]:
        return super().functions() | {"reconstruct": self.net, "errors": self.net.errors}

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
                lambda codes: {"output": self.net.decode(codes)}, takes_codes=True, makes="output"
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
