"""A trained GAN: its generator samples and decodes, and its discriminator scores and embeds."""

from collections.abc import Iterator
from functools import partial

from torch import Tensor

from ladle.errors import LadleError
from ladle.evaluation.judge import SampleScorer
from ladle.inference import Columns, GenerativeModel, Graph, Records, Scores, records
from ladle.tasks.gan.net import GanNet
from ladle.tensors import Dataset

VERBS = ("sample", "decode", "score", "embed", "eval", "export")
MONITORS = {"frechet": -1, "precision": 1, "recall": 1}


class GanModel(GenerativeModel):
    build_net = GanNet
    net: GanNet

    @property
    def verbs(self) -> tuple[str, ...]:  # type: ignore[override]
        """The user's own net may have no discriminator."""
        has = {"score": hasattr(self.net, "discriminator"), "embed": self.net.defines("embed")}
        return tuple(verb for verb in VERBS if has.get(verb, True))

    def score(self, inputs: object) -> Records:
        """Return a record for each input: `input`, `score` (higher looks less real to the critic) and `error`."""
        return records(self.require_verb("score").scored(inputs, maps=False))

    def scored(self, inputs: object, maps: bool) -> Iterator[Columns]:
        if maps:
            raise LadleError(
                "Maps come from an anomaly model or an autoencoder. A GAN has only a score for each input."
            )
        for names, scores, errors in self.stream(self.net.discriminator.score, inputs):
            yield {"input": names, "score": scores, "error": errors}

    def graphs(self) -> dict[str, Graph]:
        def discriminator(batch: Tensor) -> dict[str, Tensor]:
            return {"score": self.net.discriminator.score(batch), "embedding": self.net.embed(batch)}

        def generator(codes: Tensor, targets: Tensor | None = None) -> dict[str, Tensor]:
            return {"output": self.net.decode(codes, targets)}

        graphs = {"generator": Graph(generator, takes_codes_of=self.net, makes="output")}
        return graphs | ({"discriminator": Graph(discriminator)} if "score" in self.verbs else {})

    def scores(self, data: Dataset, split: str) -> Scores:
        return SampleScorer(self, data, split).scores(partial(self.sample_like, data, split))


MODEL = GanModel
