"""A trained translator."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.console import progress
from ladle.data import Array, Index, Item
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.pixels import frame
from ladle.data.items import BadItem
from ladle.errors import LadleError, unknown
from ladle.evaluation.judge import KID_SAMPLES, judge_of
from ladle.inference import Graph, Model, Scores
from ladle.tasks.translation.domains import with_domains
from ladle.tasks.translation.net import TranslationNet
from ladle.tasks.translation.scores import TranslationScorer
from ladle.tensors import Dataset, to_array, to_tensor


class TranslationModel(Model):
    verbs = ("translate", "eval", "export")
    build_net = TranslationNet
    net: TranslationNet
    codec: ImageCodec

    def translate(self, inputs: object, to: str) -> list[Array]:
        """Each image as one of the domain `to`: uint8 H x W x C, at its own size."""
        images = []
        for name, image, error in self.translations(self.collect(inputs), to):
            if image is None:
                raise LadleError(f"Cannot read input {name}: {error}.")
            images.append(image)
        return images

    def translations(self, index: Index, to: str) -> Iterator[tuple[str, Array | None, str]]:
        """Each input's name, with its translation or else with why it has none."""
        if str(to) not in self.classes:
            raise unknown("domain", to, self.classes)
        with progress("Translating", len(index)) as meter:
            for name, item in zip(index.names, index.items, strict=True):
                try:
                    yield name, self._at_own_size(item, self.classes.index(str(to))), ""
                except BadItem as error:
                    yield name, None, str(error)
                meter.advance(1)

    def _at_own_size(self, item: Item, to: int) -> Array:
        """The net works at the scale that it knows. What it changes is enlarged, so the image keeps its detail."""
        pixels = self.codec.pixels(item)
        (height, width), (_, rows, columns) = pixels.shape[:2], self.codec.shape
        scale = (rows * columns / (height * width)) ** 0.5
        small = frame(pixels, (max(1, round(height * scale)), max(1, round(width * scale))), "stretch")
        before, whole = (to_tensor(self.codec, torch.tensor(image[None])) for image in (small, pixels))
        change = self.apply(partial(self.net.generator, to=to), before) - before
        return to_array(self.codec, whole.add_(F.interpolate(change, (height, width), mode="bilinear")))[0]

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
