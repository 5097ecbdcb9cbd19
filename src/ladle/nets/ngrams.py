"""A linear layer on TF-IDF of a text's n-grams. Beside a pretrained encoder, it knows exact words."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data.codecs.tokens import NO_TOKEN
from ladle.data.privacy import LEAST_ITEMS
from ladle.nets.layers import PADDING

MOST_BUCKETS = 2**16
MOST_WEIGHTS = 2**21
MULTIPLIER = 250_007  # A prime above any vocabulary's size, for hashing pairs.


class TfidfHead(nn.Module):
    """It takes runs of one or two tokens, or of up to three characters. Each length is hashed into its own buckets."""

    idf: Tensor

    def __init__(self, outputs: int, of_characters: bool = False) -> None:
        super().__init__()
        self.of_characters, self.longest = of_characters, 3 if of_characters else 2
        self.part_size = min(MOST_BUCKETS, MOST_WEIGHTS // outputs) // self.longest - 1  # A power of 2 hashes badly.
        self.head = nn.Parameter(torch.zeros(self.longest * self.part_size, outputs))
        self.register_buffer("idf", torch.zeros(len(self.head)))

    def _occurrences(self, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each n-gram's bucket, whether it is there and not padding, and how often its text has it."""
        if self.of_characters:  # Capitals from A to Z count as small letters.
            ids = torch.where(ids == PADDING, NO_TOKEN, ids + 32 * ((ids >= ord("A")) & (ids <= ord("Z"))))
        runs = [ids]
        for ahead in range(1, self.longest):
            runs.append(runs[-1][:, :-1] * MULTIPLIER + ids[:, ahead:])
        buckets = torch.cat([at * self.part_size + run % self.part_size for at, run in enumerate(runs)], dim=1)
        present = (torch.cat([ids[:, ahead:] for ahead in range(self.longest)], dim=1) != NO_TOKEN).float()
        counts = present.new_zeros(ids.shape[0], len(self.idf)).scatter_add(1, buckets, present).gather(1, buckets)
        return buckets, present, counts.clamp(min=1)

    @property
    def is_fitted(self) -> bool:
        return bool(self.idf.any())

    def fit(self, batches: Iterable[Tensor]) -> None:
        """Set the inverse document frequencies. What few training texts have counts for nothing."""
        texts, having = 0, torch.zeros(len(self.idf), dtype=torch.float64)
        for ids in batches:
            buckets, present, counts = self._occurrences(ids.cpu())
            texts += len(ids)
            having.index_add_(0, buckets.flatten(), (present / counts).double().flatten())
        having = having.round()
        self.idf.copy_((((1 + texts) / (1 + having)).log() + 1) * (having >= LEAST_ITEMS))

    def tfidf(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Each text's vector of length 1, as buckets and values. The values of equal buckets add up."""
        buckets, present, counts = self._occurrences(ids)
        values = present * (1 + counts.log()) * self.idf[buckets]
        length = (values.square() / counts).sum(dim=1, keepdim=True).sqrt().clamp(min=1e-6)
        return buckets, values / counts / length

    def forward(self, ids: Tensor) -> Tensor:
        buckets, values = self.tfidf(ids)
        return (values[:, None] @ F.embedding(buckets, self.head))[:, 0]
