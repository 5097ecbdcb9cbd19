"""A pretrained encoder of text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.console import log, muted
from ladle.data import Codec, Item
from ladle.data.codecs import Framing
from ladle.data.codecs.text import MOST_LENGTH, TextCodec
from ladle.data.codecs.tokens import NO_TOKEN, TokenCodec
from ladle.errors import LadleError, unknown
from ladle.files import Json, digest
from ladle.nets.encoders.features import Features
from ladle.nets.encoders.hub import files, sentences
from ladle.nets.encoders.hub.base import HubEncoder
from ladle.nets.encoders.hub.sentences import POOLINGS

USUAL_WINDOW = 256
USUAL_MOST_LENGTH = 2048  # Of the tokens that n-grams cover.
PASS_TOKENS = 4096
MOST_PADDING = 0.2  # Of any text in a pass.


class TextEncoder(HubEncoder):
    """The features are what sentence-transformers or a model such as CLIP gives, scaled to a mean square of 1."""

    tower, inputs = "text_model", ("input_ids",)

    def __init__(
        self,
        codec: Codec,
        name: str,
        *,
        frozen: bool,
        folder: str | None,
        config: Json | None,
        pooling: str | list[str],
        dense: list[Json] | None,
    ) -> None:
        super().__init__(codec, name, frozen, folder, config)
        assert isinstance(codec, TokenCodec)
        self.window, self.layers, self.dense = codec.window, dense or [], sentences.dense_layers(dense or [])
        self.poolings = [pooling] if isinstance(pooling, str) else pooling
        if self.folder and pooling == "own":
            self.poolings = sentences.poolings_in(self.folder) or ["pooler" if self.is_tower else "mean"]
            self.layers, self.dense = sentences.dense_layers_in(self.folder)
        elif self.folder and pooling == "tokens":
            self.poolings = [one for one in sentences.poolings_in(self.folder) if one in ("first", "last")][:1] or [
                "mean"
            ]
        for one in set(self.poolings) - {"pooler", *POOLINGS}:
            raise unknown("net.pooling", one, ["own", "tokens", *POOLINGS])
        self.dense.requires_grad_(not frozen)
        self.measure(codec)

    @classmethod
    def codec(cls, folder: Path, name: str, sample: Sequence[Item], framing: Framing, ngrams: bool) -> Codec:
        if (framing.length or 0) > MOST_LENGTH:
            raise LadleError(f"data.length can be up to {MOST_LENGTH:,} tokens.")
        tokenizer, limit = _tokenizer(folder, name)
        asked = math.ceil(framing.length) if framing.length else None
        with muted():
            (characters,) = TextCodec.infer(sample, replace(framing, length=None)).shape
        codec = TokenCodec(
            shape=(asked or USUAL_MOST_LENGTH,),
            window=min(asked or USUAL_WINDOW, limit),
            characters=characters,
            tokenizer=tokenizer,
            tokenizer_digest=digest(tokenizer),
        )
        lengths = (codec.decode_all(sample)[0] != NO_TOKEN).sum(axis=1)
        length = max(codec.window, asked or int(np.quantile(lengths, 0.99))) if ngrams else codec.window
        further = f", and the n-grams the first {length:,}" if length > codec.window else ""
        log.info(
            f"Texts, typically of {np.median(lengths):,.0f} tokens. "
            f"The encoder reads the first {codec.window:,}{further}."
        )
        return replace(codec, shape=(length,)).with_ready_tokenizer()

    def architecture(self) -> Json:
        return super().architecture() | {"pooling": self.poolings, "dense": self.layers}

    def forward(self, batch: Tensor) -> Features:
        ids = self._cut(batch)
        if torch.compiler.is_exporting():
            return Features(self._pooled(ids))
        lengths, order = (ids != NO_TOKEN).sum(dim=1).sort(descending=True, stable=True)
        parts = [self._pooled(ids[order[places], :length]) for places, length in _passes(lengths.tolist())]
        return Features(torch.cat(parts)[order.argsort()])

    def _cut(self, ids: Tensor) -> Tensor:
        """To the window. A longer text keeps its last token, which marks the end."""
        start, lengths = ids[:, : self.window], (ids != NO_TOKEN).sum(dim=1, keepdim=True)
        at_end = (torch.arange(start.shape[1], device=ids.device) == self.window - 1) & (lengths > self.window)
        return torch.where(at_end, ids.gather(1, lengths - 1), start)

    def _pooled(self, ids: Tensor) -> Tensor:
        present = (ids != NO_TOKEN).long()
        if self.config["model_type"].startswith("siglip"):  # It was trained on texts of one length, padding and all.
            sizes = self.model.config
            ids = F.pad(ids, (0, sizes.max_position_embeddings - ids.shape[1]), value=NO_TOKEN)
            output = self.model(input_ids=ids.where(ids != NO_TOKEN, sizes.pad_token_id))
        else:
            output = self.model(input_ids=ids.clamp(min=0), attention_mask=present)
        states, mask = output.last_hidden_state[:, : present.shape[1]].float(), present[..., None].float()
        parts = [output.pooler_output if one == "pooler" else POOLINGS[one](states, mask) for one in self.poolings]
        pooled = self.dense(torch.cat(parts, dim=1)).float()
        return F.normalize(pooled) * math.sqrt(pooled.shape[1])


def _passes(lengths: list[int]) -> Iterator[tuple[slice, int]]:
    """Texts go through the net with others of about their length. `lengths` has the longest first."""
    start = 0
    for place, length in enumerate(lengths):
        longest = lengths[start]
        if place > start and (length < (1 - MOST_PADDING) * longest or (place - start) * longest >= PASS_TOKENS):
            yield slice(start, place), longest
            start = place
    yield slice(start, None), lengths[start]


def _tokenizer(folder: Path, name: str) -> tuple[str, int]:
    """Return a model's tokenizer as JSON, which adds any prompt by itself, and the most tokens that the model takes."""
    from tokenizers import Tokenizer, normalizers
    from transformers import AutoTokenizer

    config = files.read_config(folder, name)
    with files.reading(f"a tokenizer from {name}"):
        own = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        backend = own.backend_tokenizer if own.is_fast else Tokenizer.from_file(str(folder / "tokenizer.json"))
        if prompt := sentences.prompt_in(folder, name):
            backend.normalizer = normalizers.Sequence(
                [normalizers.Prepend(prompt), *filter(None, [backend.normalizer])]
            )
        content = backend.to_str()
    if len(own) <= len(own.all_special_ids) + 1:
        raise LadleError(f"{name} has no tokenizer, so it cannot take text.")
    sizes = config.get("text_config") or config
    positions = sizes.get("max_position_embeddings") or sizes.get("n_positions") or MOST_LENGTH
    # RoBERTa keeps two positions for itself.
    return content, own.model_max_length if own.model_max_length <= positions else positions - 2
