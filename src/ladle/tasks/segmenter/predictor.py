"""The verb of a segmenter, which needs no torch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from typing import TypeVar

import numpy as np

from ladle.console import progress
from ladle.data import Array, Item
from ladle.data.codecs.image.pixels import interpolated
from ladle.data.codecs.image.segments import ClassMapCodec, SceneCodec
from ladle.data.codecs.tiles import Span, Tiles
from ladle.data.readers import readers
from ladle.data.store.parallel import slices
from ladle.distributed import sharing
from ladle.errors import LadleError
from ladle.runtime.predictor import Columns, Predictor, Records, records
from ladle.runtime.tiles import cut, in_groups

T = TypeVar("T")

MOST_AT_ONCE = 32  # So many images' masks wait in a rank's memory.


class SegmenterPredictor(Predictor):
    needs = {"predict": ["logits"]}
    codec: SceneCodec

    @property
    def masks(self) -> ClassMapCodec:
        assert isinstance(self.spec.output, ClassMapCodec)
        return self.spec.output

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

        parts = slices(len(items), min(MOST_AT_ONCE, 2 * self.engine.size))
        with progress("Segmenting", len(items)) as meter:
            for results in sharing.shared(work, parts, ranks=partial(readers, items)):
                meter.advance(len(results))
                yield from results

    def _classes(self, items: Sequence[Item]) -> Iterator[tuple[Array, str]]:
        size = min(MOST_AT_ONCE, self.engine.size)
        for group in in_groups(cut(self.codec, items), size):
            stored = np.concatenate([tiles.stored for tiles, _ in group])
            logits = chain.from_iterable(self.engine("logits", stored[part]) for part in slices(len(stored), size))
            for tiles, error in group:
                yield _stitched(islice(logits, len(tiles.boxes)), tiles), error


def overlay(pixels: Array, classes: Array, masks: ClassMapCodec) -> Array:
    """Return an image with its classes' colours over it. The background and void stay as they are."""
    pixels = pixels if pixels.dtype == np.uint8 else (pixels.clip(0, 1) * 255).astype(np.uint8)
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, axis=2)
    is_marked = (classes >= (masks.names[0] == "background")) & (classes < len(masks.names))
    return np.where(is_marked[..., None], pixels // 2 + masks.shown[classes] // 2, pixels)


def _stitched(logits: Iterable[Array], tiles: Tiles) -> Array:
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


def _best_at(logits: Array, size: tuple[int, int]) -> Array:
    """Enlarge the logits of one class after another, and return each pixel's best."""
    best, classes = np.full(size, -np.inf, np.float32), np.zeros(size, np.uint8)
    for number, plane in enumerate(logits):
        own = interpolated(plane, size)
        np.putmask(classes, own > best, number)
        np.maximum(best, own, out=best)
    return classes
