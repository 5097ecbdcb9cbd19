"""The verbs of an autoencoder, which need no torch."""

from collections.abc import Iterator

import numpy as np

from ladle.data import Array, Item
from ladle.runtime.generative import GenerativePredictor
from ladle.runtime.predictor import Applied, Columns, Records, records
from ladle.runtime.stream import without_errors


class AutoencoderPredictor(GenerativePredictor):
    needs = {
        "reconstruct": ["reconstruct"],
        "score": ["errors"],
        "embed": ["embed"],
        "decode": ["decode"],
        "sample": ["decode"],
    }

    @property
    def invertible(self) -> bool:  # type: ignore[override]
        return self.spec.output is self.codec

    def reconstruct(self, inputs: object) -> Array:
        """Each input, encoded and decoded: images as uint8 N x H x W x C, sounds as N x samples, vectors as N x D."""
        index = self.collect(inputs)
        chunks = self._outputs("reconstruct", index)
        return without_errors((one._replace(results=self._as_items(one.results)) for one in chunks), index).results

    def reconstructions(self, inputs: object) -> Iterator[Applied]:
        return (one._replace(results=self._as_items(one.results)) for one in self.stream("reconstruct", inputs))

    def _as_items(self, outputs: Array) -> Array:
        """Return the net's outputs as items. That of an input that cannot be read is NaN, or 0 in integers."""
        items = self.spec.output.as_items(np.nan_to_num(outputs))
        items[np.isnan(outputs.reshape(len(outputs), -1)[:, 0])] = np.nan if items.dtype.kind == "f" else 0
        return items

    def score(self, inputs: object, maps: bool = False) -> Records:
        """A record for each input: `input`, `score`, `unusual`, `map` if asked for, and `error`.

        The score is the mean squared error of the reconstruction, and `map` is that error at each pixel, or for
        each value of a vector. An item is `unusual` if it scores above the threshold from the validation data.
        """
        return records(self.require_verb("score").scored(inputs, maps))

    def scored(self, inputs: object, maps: bool) -> Iterator[Columns]:
        for names, squares, errors in self.stream("errors", inputs):
            score = squares.reshape(len(squares), -1).mean(axis=1)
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
