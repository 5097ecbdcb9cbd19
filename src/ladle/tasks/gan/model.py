"""A trained GAN: its generator samples and decodes, and its discriminator scores and embeds."""

from functools import partial

from torch import Tensor

from ladle.evaluation.judge import SampleScorer
from ladle.inference import Function, GenerativeModel, Graph, Scores
from ladle.tasks.gan.net import GanNet
from ladle.tasks.gan.predictor import GanPredictor
from ladle.tensors import Dataset

VERBS = ("sample", "decode", "score", "embed", "eval", "export")
MONITORS = {"frechet": -1, "precision": 1, "recall": 1}


class GanModel(GanPredictor, GenerativeModel):
    build_net = GanNet
    net: GanNet

    @property
    def verbs(self) -> tuple[str, ...]:  # type: ignore[override]
        """The user's own net may have no discriminator."""
        has = {"score": hasattr(self.net, "discriminator"), "embed": self.net.defines("embed")}
        return tuple(verb for verb in VERBS if has.get(verb, True))

    def functions(self) -> dict[str, Function]:
        return super().functions() | ({"score": self.net.discriminator.score} if "score" in self.verbs else {})

    def graphs(self) -> dict[str, Graph]:
        def discriminator(batch: Tensor) -> dict[str, Tensor]:
            return {"score": self.net.discriminator.score(batch), "embedding": self.net.embed(batch)}

        def generator(codes: Tensor, targets: Tensor | None = None) -> dict[str, Tensor]:
            return {"output": self.net.decode(codes, targets)}

        graphs = {"generator": Graph(generator, takes_codes=True, makes="output")}
        return graphs | ({"discriminator": Graph(discriminator)} if "score" in self.verbs else {})

    def scores(self, data: Dataset, split: str) -> Scores:
        return SampleScorer(self, data, split).scores(partial(self.sample_like, data, split))


MODEL = GanModel
