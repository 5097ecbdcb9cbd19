"""A trained translator."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor

from ladle.data import Index
from ladle.evaluation.judge import KID_SAMPLES, judge_of
from ladle.inference import Function, Graph, Model, Scores
from ladle.tasks.translation.domains import with_domains
from ladle.tasks.translation.net import TranslationNet
from ladle.tasks.translation.predictor import TranslationPredictor
from ladle.tasks.translation.scores import TranslationScorer
from ladle.tensors import Dataset


class TranslationModel(TranslationPredictor, Model):
    verbs = ("translate", "eval", "export")
    build_net = TranslationNet
    net: TranslationNet

    def functions(self) -> dict[str, Function]:
        return super().functions() | {f"change_{to}": partial(self._change, to) for to in range(2)}

    def _change(self, to: int, batch: Tensor) -> Tensor:
        return self.net.generator(batch, to) - batch

    def graphs_of(self, functions: Sequence[str]) -> dict[str, Graph]:
        return {name: graph._replace(has_free_sides=True) for name, graph in super().graphs_of(functions).items()}

    def graphs(self) -> dict[str, Graph]:
        def translated(to: int, batch: Tensor) -> dict[str, Tensor]:
            return {"output": self.net.generator(batch, to)}

        return {name: Graph(partial(translated, to), makes="output") for to, name in enumerate(self.classes)}

    def open(self, source: object, grouped: bool = False) -> Index:
        return with_domains(super().open(source, grouped))

    def scorer(self, data: Dataset, split: str) -> TranslationScorer:
        return TranslationScorer(data, data.sample(split, len(data.index)), KID_SAMPLES, judge_of(self), self.apply)

    def scores(self, data: Dataset, split: str) -> Scores:
        return self.scorer(data, split)(self.net.generator)[0]


MODEL = TranslationModel
