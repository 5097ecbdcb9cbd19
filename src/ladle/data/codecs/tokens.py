"""The codec of text for a pretrained encoder, by that encoder's own tokenizer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from ladle.data.codecs import Codec, SavedFiles
from ladle.data.codecs.text import TextCodec, start_of
from ladle.data.items import Array, BadItem, Item
from ladle.errors import LadleError
from ladle.files import Json, digest, write_text

if TYPE_CHECKING:
    from tokenizers import Encoding, Tokenizer

NO_TOKEN = -1
FILE = "tokenizer.json"
CHARACTERS_READ = 4  # For each token that is needed. `start_of` reads up to four times as many.


@dataclass(frozen=True, kw_only=True)
class TokenCodec(Codec):
    modality = "text"
    variant = "tokens"
    layout = "tokens"
    free_axes = (0, 1)
    method = {"layout": f"the ids that the model's {FILE} gives, padded with -1", "steps": ["single spaces"]}

    window: int  # The tokens that the encoder reads. Any that are stored beyond them are for n-grams.
    characters: int  # The length of `plain`.
    tokenizer_digest: str
    tokenizer: str = field(compare=False, repr=False)  # The content of `FILE`.

    @classmethod
    def measure(cls, item: Item) -> dict[str, float]:
        return TextCodec.measure(item)

    @property
    def plain(self) -> TextCodec:
        return TextCodec(shape=(self.characters,))

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(self.tokenizer)
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.shape[0])
        return tokenizer

    def with_ready_tokenizer(self) -> Self:
        """Return the codec with a `FILE` that cuts and pads as it does, so that it gives an export the right ids."""
        return replace(self, tokenizer=(content := self._tokenizer.to_str()), tokenizer_digest=digest(content))

    def _encode(self, item: Item) -> "Encoding":
        text = start_of(item, CHARACTERS_READ * self.shape[0])
        return self._tokenizer.encode(text.encode(errors="replace").decode())  # It refuses lone surrogates.

    def fitted(self, train: Callable[[int], Iterable[Array]]) -> Self:
        return self

    def blank(self) -> Array:
        return np.zeros(self.shape, np.int32)

    def decode(self, item: Item) -> Array:
        if not (ids := self._encode(item).ids):
            raise BadItem("the tokenizer finds nothing in it")
        return np.array(ids + [NO_TOKEN] * (self.shape[0] - len(ids)), np.int32)

    def trimmed(self, stored: Array) -> Array:
        return stored[:, : max(2, (stored != NO_TOKEN).sum(axis=1).max())]

    def overflows(self, item: Item) -> bool:
        encoding = self._encode(item)
        return len(encoding) > self.window or bool(encoding.overflowing)

    def save(self, folder: Path) -> None:
        write_text(folder / FILE, self.tokenizer)

    @classmethod
    def from_json(cls, content: Json, kept: SavedFiles) -> Codec:
        if kept.folder is None:
            return super().from_json({**content, "tokenizer": ""}, kept)
        file = kept.folder / FILE
        tokenizer = file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
        if digest(tokenizer) != content["tokenizer_digest"]:
            raise LadleError(f"{file} is missing or damaged.")
        return super().from_json({**content, "tokenizer": tokenizer}, kept)
