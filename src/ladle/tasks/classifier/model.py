"""A trained classifier."""

from collections.abc import Iterator

from torch import Tensor

from ladle.data import Classes, Tags
from ladle.inference import Columns, Graph, Records, Scores, SupervisedModel, records
from ladle.nets.heads import HeadedNet
from ladle.tasks.classifier.scores import scores_of


class ClassifierModel(SupervisedModel):
    build_net = HeadedNet

    @property
    def target(self) -> Classes | Tags:
        assert isinstance(self.spec.target, Classes | Tags)
        return self.spec.target

    @property
    def threshold(self) -> list[float] | None:
        return list(self.target.thresholds) if isinstance(self.target, Tags) else None

    def predict(self, inputs: object, probs: bool = False, unfamiliar: bool = False) -> Records:
        """A record for each input: `input`, `label`, `confidence`, `probs` if asked for, and `error`.

        Labels are integers if the training labels were, and tags are joined by commas. `probs` is in the order of
        `classes`. An input that cannot be read has an `error`, NaN for its numbers, and the label '' or -1.
        `unfamiliar` adds whether each input is far from all of the training data.
        """
        return records(self.predictions(inputs, probs, unfamiliar))

    def predictions(self, inputs: object, probs: bool, unfamiliar: bool) -> Iterator[Columns]:
        for names, logits, last in self.outputs(inputs, unfamiliar):
            each_class = {"probs": self.target.probs(logits).numpy()} if probs else {}
            yield {"input": names, **self.target.columns(logits), **each_class, **last}

    def graphs(self) -> dict[str, Graph]:
        def whole(batch: Tensor) -> dict[str, Tensor]:
            embedding = self.net.embed(batch)
            return {"probs": self.target.probs(self.net.from_features(embedding, batch)), "embedding": embedding}

        return {"whole": Graph(whole)}

    def scores_from(self, outputs: Tensor, truth: Tensor) -> Scores:
        return scores_of(self.target, outputs, truth)


MODEL = ClassifierModel
