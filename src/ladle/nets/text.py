"""Nets that read text, character by character."""

import torch
from torch import Tensor, nn

from ladle.data.spec import Spec
from ladle.errors import LadleError
from ladle.settings import Count, Fraction

PADDING, UNKNOWN = 0, 1


class Tokens(nn.Module):
    """Code points to places in the spec's vocabulary. `names` says what each place stands for."""

    table: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        if (vocabulary := getattr(spec, "vocabulary", None)) is None:
            raise LadleError(f"This net is for text, and this data is {spec.modality}s. Leave net to the recipe.")
        self.names = ("padding", "unknown", *vocabulary)
        table = torch.full([max(map(ord, vocabulary), default=0) + 2], UNKNOWN)
        table[[0, *map(ord, vocabulary)]] = torch.tensor([PADDING, *range(2, len(self.names))])
        self.register_buffer("table", table, persistent=False)

    def forward(self, batch: Tensor) -> Tensor:
        return self.table[batch.clamp(max=len(self.table) - 1)]


class TextNet(nn.Module):
    """Embeds each character, mixes neighbours, and keeps each feature's greatest value over the text."""

    features: int

    def __init__(self, spec: Spec, size: int, dropout: float) -> None:
        super().__init__()
        self.tokens, self.dropout = Tokens(spec), nn.Dropout(dropout)
        self.characters = nn.Embedding(len(self.tokens.names), size, padding_idx=PADDING)
        self.characters.weight.data *= 0.1  # Or rare characters keep their random start, which is noise.
        self.row_names = {"characters.weight": self.tokens.names}

    def mix(self, embedded: Tensor) -> Tensor:
        """From N x length x size to N x length x features."""
        raise NotImplementedError

    def forward(self, batch: Tensor) -> Tensor:
        mixed = self.mix(self.characters(self.tokens(batch)))
        return self.dropout(mixed.masked_fill((batch == PADDING)[..., None], -1).max(dim=1).values)


class TextConv(TextNet):
    def __init__(
        self, spec: Spec, *, size: Count = 64, width: Count = 256, kernel: Count = 4, dropout: Fraction = 0.0
    ) -> None:
        super().__init__(spec, size, dropout)
        self.conv, self.features = nn.Conv2d(size, width, (kernel, 1)), width
        self.margins = 0, 0, (kernel - 1) // 2, kernel // 2

    def mix(self, embedded: Tensor) -> Tensor:
        # As a picture one pixel wide, the text is channels-last as it lies.
        column = nn.functional.pad(embedded, self.margins)[:, :, None].permute(0, 3, 1, 2)
        return self.conv(column)[..., 0].transpose(1, 2)

    def forward(self, batch: Tensor) -> Tensor:
        return super().forward(batch).relu()


class TextRnn(TextNet):
    def __init__(self, spec: Spec, *, size: Count = 64, width: Count = 256, dropout: Fraction = 0.0) -> None:
        super().__init__(spec, size, dropout)
        self.lstm, self.features = nn.LSTM(size, width, batch_first=True, bidirectional=True), 2 * width

    def mix(self, embedded: Tensor) -> Tensor:
        return self.lstm(embedded)[0]
