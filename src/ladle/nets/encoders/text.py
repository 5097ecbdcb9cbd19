"""Nets that read text, character by character."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data import Codec
from ladle.nets.encoders.features import Features
from ladle.nets.layers import PADDING, UNKNOWN, Tokens
from ladle.settings import Count, Fraction, Whole

BUCKETS, MULTIPLIER = 65_521, 10_007  # Primes, for hashing n-grams.


class CharNgrams(nn.Module):
    """The sum of an embedding for each hashed run of one to three characters, over the root of the text's length."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.table = nn.Embedding(BUCKETS, size)
        self.table.weight.data *= 0.01

    def forward(self, points: Tensor) -> Tensor:
        hashes, present = [points % BUCKETS], (points != PADDING)[..., None].float()
        for ahead in (1, 2):
            hashes.append((hashes[-1] * MULTIPLIER + F.pad(points, (0, ahead))[:, ahead:]) % BUCKETS)
        total = (self.table(torch.stack(hashes)).sum(dim=0) * present).sum(dim=1)
        return total / present.sum(dim=1).clamp(min=1).sqrt()


class TextNet(nn.Module):
    """Embeds each character, mixes neighbours, and keeps each feature's greatest value over the text.

    A bag of n-grams lies beside that. On a few thousand texts, the mixing alone loses to a linear model.
    """

    def __init__(self, codec: Codec, size: int, width: int, ngrams: int, dropout: float) -> None:
        super().__init__()
        self.tokens, self.dropout = Tokens(codec), nn.Dropout(dropout)
        self.characters = nn.Embedding(len(self.tokens.names), size, padding_idx=PADDING)
        self.characters.weight.data *= 0.1  # Or rare characters keep their random start, which is noise.
        self.ngrams, self.features = CharNgrams(ngrams) if ngrams else None, width + ngrams
        self.row_names = {"characters.weight": self.tokens.names}

    def mix(self, embedded: Tensor) -> Tensor:
        """From N x length x size to N x length x width, with values from -1 up."""
        raise NotImplementedError

    def forward(self, batch: Tensor) -> Features:
        tokens = self.tokens(batch)
        mixed = self.mix(self.dropout(self.characters(tokens)))
        features = [mixed.masked_fill((batch == PADDING)[..., None], -1).max(dim=1).values]
        if self.ngrams is not None:
            features.append(self.ngrams(batch.masked_fill(tokens == UNKNOWN, UNKNOWN)))
        return Features(self.dropout(torch.cat(features, dim=1)))


class TextConv(TextNet):
    def __init__(
        self, codec: Codec, *, size: Count, width: Count, kernel: Count, ngrams: Whole, dropout: Fraction
    ) -> None:
        super().__init__(codec, size, width, ngrams, dropout)
        self.conv, self.margins = nn.Conv2d(size, width, (kernel, 1)), (0, 0, (kernel - 1) // 2, kernel // 2)

    def mix(self, embedded: Tensor) -> Tensor:
        # As a picture one pixel wide, the text is channels-last as it lies.
        column = F.pad(embedded, self.margins)[:, :, None].permute(0, 3, 1, 2)
        return self.conv(column).relu_()[..., 0].transpose(1, 2)


class TextRnn(TextNet):
    def __init__(self, codec: Codec, *, size: Count, width: Count, ngrams: Whole, dropout: Fraction) -> None:
        super().__init__(codec, size, 2 * width, ngrams, dropout)
        self.lstm = nn.LSTM(size, width, batch_first=True, bidirectional=True)

    def mix(self, embedded: Tensor) -> Tensor:
        return self.lstm(embedded)[0]
