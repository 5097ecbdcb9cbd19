"""Predict a class, tags or numbers for each input."""

from collections.abc import Iterator

import numpy as np

from ladle.data import Classes, LabelTarget, Tags
from ladle.errors import LadleError
from ladle.runtime.familiar import Familiar
from ladle.runtime.predictor import Columns, Predictor, Records, records


class LabelPredictor(Predictor):
    needs = {"predict": ["outputs", "outputs_and_features"], "embed": ["embed"]}

    @property
    def target(self) -> LabelTarget:
        assert isinstance(self.spec.target, LabelTarget)
        return self.spec.target

    @property
    def threshold(self) -> float | list[float] | None:
        if isinstance(self.target, Tags):
            return list(self.target.thresholds)
        return self.target.decision.get("threshold") if isinstance(self.target, Classes) else None

    def predict(self, inputs: object, probs: bool = False, unfamiliar: bool = False) -> Records:
        """Return a record for each input, with the columns that `ladle predict` prints."""
        return records(self.predictions(inputs, probs, unfamiliar))

    def predictions(self, inputs: object, probs: bool, unfamiliar: bool) -> Iterator[Columns]:
        target = self.target
        if probs and not isinstance(target, Classes | Tags):
            raise LadleError("--probs is for classifiers. A regressor says how sure it is with `low` and `high`.")
        if unfamiliar and not self.card.arrays:
            raise LadleError(
                "This model keeps no features for --unfamiliar. Rename its run's model/, and `ladle resume` the run."
            )
        for names, results, errors in self.stream("outputs_and_features" if unfamiliar else "outputs", inputs):
            outputs, features = np.split(results, [len(target.names)], axis=1)
            columns = {"input": names, **target.columns(outputs)}
            if probs and isinstance(target, Classes | Tags):
                columns["probs"] = target.probs(outputs)
            if unfamiliar:
                columns["unfamiliar"] = Familiar(**self.card.arrays).flags(features)
            yield columns | {"error": errors}
