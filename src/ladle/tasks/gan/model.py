"""A trained GAN: its generator samples and decodes, and its discriminator scores and embeds."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ladle.data.dataset import Dataset
from ladle.errors import LadleError
from ladle.inference.generative import GenerativeModel
from ladle.inference.model import Columns, Scores, records
from ladle.tasks.gan.net import GanNet


class GanModel(GenerativeModel):
    verbs = ("sample", "decode", "score", "embed", "eval")
    build_net = GanNet

    def score(self, inputs: Any) -> np.recarray[Any, Any]:
        """A record for each input: `input`, `score` (higher looks less real to the discriminator) and `error`."""
        return records(self.scored(inputs, maps=False))

    def scored(self, inputs: Any, maps: bool) -> Iterator[Columns]:
        if maps:
            raise LadleError("Error maps come from an autoencoder. A GAN has only a score for each input.")
        for names, scores, errors in self.stream(self.net.discriminator.score, inputs):
            yield {"input": names, "score": scores, "error": errors}

    def scores(self, data: Dataset, split: str) -> Scores:
        return self.judge(data, split).scores(partial(self.like, data, split))
