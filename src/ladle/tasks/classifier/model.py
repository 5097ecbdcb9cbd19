"""A trained classifier."""

from collections.abc import Iterator

import numpy as np
import torch

from ladle.data import Dataset
from ladle.errors import LadleError, listed
from ladle.inference import Columns, Graph, Model, Records, Scores, records
from ladle.tasks.classifier.net import ClassifierNet
from ladle.tasks.classifier.scores import classifier_scores


class ClassifierModel(Model):
    verbs = ("predict", "embed", "eval", "export")
    build_net = ClassifierNet
    net: ClassifierNet

    def predict(self, inputs: object, probs: bool = False) -> Records:
        """A record for each input: `input`, `label`, `confidence`, `probs` if asked for, and `error`.

        Labels are integers if the training labels were. `probs` is in the order of `classes`. An input that cannot
        be read has an `error`, NaN for its numbers, and the label '' or -1.
        """
        return records(self.predictions(inputs, probs))

    def predictions(self, inputs: object, probs: bool) -> Iterator[Columns]:
        labels = np.array(
            [*map(int, self.classes), -1] if self.spec.to_json()["integer_labels"] else [*self.classes, ""]
        )
        for names, chances, errors in self.stream(lambda batch: self.net(batch).softmax(dim=1), inputs):
            label = labels[np.where(errors == "", chances.argmax(axis=1), -1)]
            each_class = {"probs": chances} if probs else {}
            yield {"input": names, "label": label, "confidence": chances.max(axis=1), **each_class, "error": errors}

    def graphs(self) -> dict[str, Graph]:
        def whole(batch: torch.Tensor) -> dict[str, torch.Tensor]:
            embedding = self.net.embed(batch)
            return {"probs": self.net.head(embedding).softmax(dim=1), "embedding": embedding}

        return {"whole": Graph(whole)}

    def scores(self, data: Dataset, split: str) -> Scores:
        rows = data.without((data.labels == "") & (data.splits == split), "with no label").rows(split)
        if not len(rows):
            raise LadleError(f"{data.index.origin} has no labelled items to score. {data.index.how_to_label}")
        if unexpected := sorted(set(data.labels[rows]) - set(self.classes)):
            raise LadleError(
                f"The model does not know the classes {listed(unexpected)}. It knows {listed(self.classes)}."
            )
        return classifier_scores(self.on_rows(self.net, data, rows), torch.from_numpy(data.targets[rows]), self.classes)


MODEL = ClassifierModel
