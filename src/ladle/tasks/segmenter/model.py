"""A trained segmenter."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ladle.console import progress
from ladle.data import Array, Index, Item
from ladle.data.codecs.image.pixels import resized_mask
from ladle.data.codecs.image.segments import ClassMapCodec, SceneCodec
from ladle.data.codecs.tiles import Span, Tiles
from ladle.data.lazy import Lazy, taken
from ladle.data.readers import readers
from ladle.data.store.parallel import slices
from ladle.distributed import sharing
from ladle.errors import LadleError, RunFailed, listed
from ladle.inference import Columns, Graph, Model, Records, Scores, records
from ladle.inference.tiles import cut, in_groups
from ladle.tasks.segmenter.classes import is_void_name, masks_of
from ladle.tasks.segmenter.misfits import without_misfits
from ladle.tasks.segmenter.net import build_net
from ladle.tasks.segmenter.scores import counts_of, scores_of
from ladle.tensors import Dataset, prepare

T = TypeVar("T")

MOST_AT_ONCE = 32  # So many images' masks wait in a rank's memory.
MOST_LOGITS = 2**24  # So many values of logits are enlarged at once.


class SegmenterModel(Model):
    verbs = ("predict", "embed", "eval", "export")
    build_net = staticmethod(build_net)
    codec: SceneCodec

    @property
    def masks(self) -> ClassMapCodec:
        return masks_of(self.spec)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.masks.names

    def predict(self, inputs: object, masks: bool = True) -> Records:
        """Return a record for each input: `input`, `mask`, `shares` and `error`.

        `mask` has the input's own size and the values or colours of the training masks. `shares` has each class's
        share of the area, in the order of `classes`.
        """
        return records(self.predictions(inputs, masks=masks))

    def predictions(
        self, inputs: object, probs: bool = False, unfamiliar: bool = False, maps: bool = False, masks: bool = False
    ) -> Iterator[Columns]:
        """Yield the columns of each input. With `maps`, they have the image with its classes drawn over it."""
        if probs or unfamiliar:
            raise LadleError("A segmenter gives no probs and no unfamiliar, but each class's share of the area.")
        index = self.collect(inputs)

        def answer(row: int, classes: Array, error: str) -> Columns:
            shares = np.bincount(classes.ravel(), minlength=len(self.classes)) / (np.nan if error else classes.size)
            pictures = {"mask": self.masks.as_values(classes)} if masks else {}
            pictures |= {"map": self.overlay(index.items[row], classes) if not error else classes} if maps else {}
            held = {name: np.fromiter([None if error else one], object) for name, one in pictures.items()}
            return {"input": np.array([index.names[row]]), **held, "shares": shares[None], "error": np.array([error])}

        return self.segment(index.items, answer)

    def mapped(self, inputs: object, probs: bool, unfamiliar: bool, masks: bool = False) -> Iterator[Columns]:
        return self.predictions(inputs, probs, unfamiliar, True, masks)

    def overlay(self, item: Item, classes: Array) -> Array:
        return overlay(self.codec.pixels(item), classes, self.masks)

    def segment(self, items: Sequence[Item], use: Callable[[int, Array, str], T]) -> Iterator[T]:
        """Yield what a function makes of each item's row, its pixels' classes and its error, on all ranks."""

        def work(parts: Sequence[slice]) -> Iterator[list[T]]:
            for part in parts:
                yield [use(row, *found) for row, found in enumerate(self._classes(items[part]), part.start)]

        parts = slices(len(items), min(MOST_AT_ONCE, 2 * self.pass_size))
        with progress("Segmenting", len(items)) as meter:
            for results in sharing.shared(work, parts, ranks=partial(readers, items)):
                meter.advance(len(results))
                yield from results

    def _classes(self, items: Sequence[Item]) -> Iterator[tuple[Array, str]]:
        size = min(MOST_AT_ONCE, self.pass_size)
        for group in in_groups(cut(self.codec, items), size):
            passes = torch.from_numpy(np.concatenate([tiles.stored for tiles, _ in group])).split(size)
            logits = chain.from_iterable(self.apply(lambda x: self.net(prepare(self.codec, x)), one) for one in passes)
            for tiles, error in group:
                yield _stitched(islice(logits, len(tiles.boxes)), tiles), error

    def open(self, source: object, grouped: bool = False) -> Index:
        """Outlines name their classes, and are drawn with the values that those names have in this model."""
        index, own = super().open(source, grouped), dict(zip(self.classes, self.masks.values, strict=True))
        names = [one.name for one in index.mask_classes] if index.has_outlines else []
        if all(own.get(name) == number or is_void_name(name) for number, name in enumerate(names)):
            return index
        if unknown := [name for name in names if name not in own and not is_void_name(name)]:
            raise LadleError(f"The model does not know the classes {listed(unknown)}. It knows {listed(self.classes)}.")
        values = np.array(
            [own.get(name, self.masks.void[0] if self.masks.void else own["background"]) for name in names], np.int32
        )
        return replace(
            index, target_images=Lazy(lambda mask: Image.fromarray(values[np.asarray(mask)]), index.target_images)
        )

    def graphs(self) -> dict[str, Graph]:
        return {"whole": Graph(lambda batch: {"probs": self.net(batch).softmax(dim=1)})}

    def counts(self, data: Dataset, rows: Array) -> Array:
        """Return `counts_of` for some images, each at the size of its mask."""
        truths, names, masks = taken(data.index.target_images, rows), taken(data.index.names, rows), self.masks

        def count(row: int, classes: Array, error: str) -> Array:
            if error:
                raise RunFailed(f"{names[row]} can no longer be read: {error}.")
            return counts_at_size(classes, masks.whole(truths[row]), len(masks.names))

        return np.stack(list(self.segment(taken(data.index.items, rows), count)))

    def scores(self, data: Dataset, split: str) -> Scores:
        return scores_of(self.counts(data := without_misfits(data), data.rows(split)), self.classes)


def counts_at_size(answer: Array, truth: Array, classes: int) -> Array:
    return counts_of(resized_mask(answer, truth.shape), truth, classes)


def overlay(pixels: Array, classes: Array, masks: ClassMapCodec) -> Array:
    """Return an image with its classes' colours over it. The background and void stay as they are."""
    pixels = pixels if pixels.dtype == np.uint8 else (pixels.clip(0, 1) * 255).astype(np.uint8)
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, axis=2)
    is_marked = (classes >= (masks.names[0] == "background")) & (classes < len(masks.names))
    return np.where(is_marked[..., None], pixels // 2 + masks.shown[classes] // 2, pixels)


def _stitched(logits: Iterable[Tensor], tiles: Tiles) -> Array:
    """Return the classes at the image's own size. Each pixel goes by the tile in which it is farthest from an edge."""
    classes = np.zeros(tiles.size, np.uint8)
    rows, columns = (_cores(sorted(set(side))) for side in zip(*tiles.boxes, strict=True))
    for own, (down, across) in zip(logits, tiles.boxes, strict=True):
        (top, bottom), (left, right) = rows[down], columns[across]
        found = _best_at(own, (down[1] - down[0], across[1] - across[0]))
        classes[top:bottom, left:right] = found[top - down[0] : bottom - down[0], left - across[0] : right - across[0]]
    return classes


def _cores(spans: list[Span]) -> dict[Span, Span]:
    borders = [0, *((start + end) // 2 for (_, end), (start, _) in pairwise(spans)), spans[-1][1]]
    return dict(zip(spans, pairwise(borders), strict=True))


def _best_at(logits: Tensor, size: tuple[int, int]) -> Array:
    """Enlarge logits a few classes at a time, and return each pixel's best."""
    best, classes = torch.full(size, -torch.inf), torch.zeros(size, dtype=torch.uint8)
    for part in slices(len(logits), max(1, MOST_LOGITS // (size[0] * size[1]))):
        own, which = F.interpolate(logits[None, part].float(), size, mode="bilinear")[0].max(dim=0)
        classes, best = torch.where(own > best, which.byte() + part.start, classes), best.maximum(own)
    return classes.numpy()


MODEL = SegmenterModel
