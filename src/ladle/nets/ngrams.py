"""A linear layer on TF-IDF of a text's tokens and of their pairs. Beside a pretrained encoder, it knows exact words."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data.codecs.tokens import NO_TOKEN
from ladle.data.privacy import LEAST_ITEMS

MOST_BUCKETS = 2**16
MOST_WEIGHTS = 2**21
MULTIPLIER = 250_007  # A prime above any vocabulary's size, for hashing pairs.


class TfidfHead(nn.Module):
    """Tokens are hashed into one half of the buckets, and pairs into the other."""

    idf: Tensor

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.half_size = (
            min(MOST_BUCKETS, MOST_WEIGHTS // outputs) // 2 - 1
        )  # Less 1, since a power of 2 spreads pairs badly.
        self.head = nn.Parameter(torch.zeros(2 * self.half_size, outputs))
        self.register_buffer("idf", torch.zeros(2 * self.half_size))

    def _occurrences(self, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each n-gram's bucket, whether it is there and not padding, and how often its text has it."""
        pairs = ids[:, :-1] * MULTIPLIER + ids[:, 1:]
        buckets = torch.cat([ids % self.half_size, self.half_size + pairs % self.half_size], dim=1)
        present = (torch.cat([ids, ids[:, 1:]], dim=1) != NO_TOKEN).float()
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
