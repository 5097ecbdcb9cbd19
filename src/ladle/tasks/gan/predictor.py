"""The verbs of a GAN, which need no torch."""

from collections.abc import Iterator

from ladle.errors import LadleError
from ladle.runtime.generative import GenerativePredictor
from ladle.runtime.predictor import Columns, Records, records


class GanPredictor(GenerativePredictor):
    needs = {"sample": ["decode"], "decode": ["decode"], "score": ["score"], "embed": ["embed"]}

    def score(self, inputs: object) -> Records:
        """Return a record for each input: `input`, `score` (higher looks less real to the critic) and `error`."""
        return records(self.require_verb("score").scored(inputs, maps=False))

    def scored(self, inputs: object, maps: bool) -> Iterator[Columns]:
        if maps:
            raise LadleError(
                "Maps come from an anomaly model or an autoencoder. A GAN has only a score for each input."
            )
        for names, scores, errors in self.stream("score", inputs):
            yield {"input": names, "score": scores, "error": errors}
