"""The codec of text, character by character, so that any script works."""

import contextlib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ladle.console import log
from ladle.data.codecs import Codec, Framing
from ladle.data.items import Array, BadItem, Item, Text
from ladle.data.privacy import LEAST_ITEMS
from ladle.data.text_files import read_text
from ladle.errors import LadleError

USUAL_MOST_LENGTH = 512
MOST_LENGTH = 16_384
MOST_CHARACTERS = 10_000_000  # Of an item, before it is cut.
MOST_VOCABULARY = 10_000
VOCABULARY_SAMPLE = 200_000
# Without those that other languages have too, such as `a`, `in` and `is`.
ENGLISH = {"the", "and", "to", "it", "that", "this", "you", "my", "with", "for", "have", "not", "are", "what", "how"}


@dataclass(frozen=True, kw_only=True)
class TextCodec(Codec):
    """An item is its code points, padded with zeros. The net looks them up in `vocabulary`."""

    modality = "text"
    layout = "tokens"
    method = {"layout": "code points, cut or padded with zeros", "steps": ["NFKC", "lower case", "single spaces"]}

    vocabulary: str = ""

    @classmethod
    def infer(cls, sample: Sequence[Item], framing: Framing) -> Self:
        framing.refuse(cls.modality, "size", "crop", "rate")
        if (framing.length or 0) > MOST_LENGTH:
            raise LadleError(f"data.length can be up to {MOST_LENGTH:,} characters.")
        lengths = cls.sizes(sample)
        usual = min(8 * math.ceil(np.quantile(lengths, 0.99) / 8), USUAL_MOST_LENGTH)
        length = math.ceil(framing.length or usual)
        log.info(f"Texts, typically of {np.median(lengths):,.0f} characters. The net reads the first {length:,}.")
        return cls(shape=(length,))

    @classmethod
    def typical(cls, sample: Sequence[Item]) -> dict[str, float]:
        """`english` is the share of the words that are in `ENGLISH`. In English prose it is about 0.15."""
        words: list[str] = []
        for item in sample:
            with contextlib.suppress(BadItem):
                words += re.findall(r"[a-z]+|[^\W\d_]", _text(item, 100))
        return {"english": sum(word in ENGLISH for word in words) / max(len(words), 1)}

    @classmethod
    def measure(cls, item: Item) -> dict[str, float]:
        return {"characters": len(_text(item, MOST_CHARACTERS))}

    def fitted(self, train: Callable[[int], Iterable[Array]]) -> Self:
        """Characters that few texts have stay unknown, which teaches the net what to make of unknown ones."""
        counts: Counter[int] = Counter()
        for batch in train(VOCABULARY_SAMPLE):
            counts.update(point for text in batch.tolist() for point in set(text) if point)
        known = sorted(point for point, count in counts.most_common(MOST_VOCABULARY) if count >= LEAST_ITEMS)
        return replace(self, vocabulary="".join(map(chr, known)))

    def blank(self) -> Array:
        return np.zeros(self.shape, np.int32)

    def decode(self, item: Item) -> Array:
        (length,) = self.shape
        return np.frombuffer(_text(item, length)[:length].ljust(length, "\0").encode("utf-32-le", "replace"), "<i4")

    def overflows(self, item: Item) -> bool:
        return len(_text(item, self.shape[0])) > self.shape[0]

    def from_net(self, batch: Array) -> Array:
        return np.ascontiguousarray(batch, np.int32).view(f"U{self.shape[0]}")[:, 0]


def start_of(item: Item, needed: int) -> str:
    """An item's text with single spaces. It may end soon after `needed` characters."""
    if not isinstance(item, Text | Path):
        raise BadItem("expected a text")
    text = item if isinstance(item, Text) else read_text(item, 4 * MOST_CHARACTERS)[0]
    if len(text) > MOST_CHARACTERS:
        raise BadItem(f"it has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}")
    if not (start := " ".join(text.replace("\0", " ").split(maxsplit=needed + 1)[: needed + 1])[: 4 * needed + 4]):
        raise BadItem("it is empty")
    return start


def _text(item: Item, needed: int) -> str:
    """In lower case and one normal form."""
    return " ".join(unicodedata.normalize("NFKC", start_of(item, needed)).lower().split())
