"""What the head of `net=joint` has beside its linear layer."""

import torch
from torch import Tensor, nn

from ladle.data.codecs.tokens import NO_TOKEN
from ladle.nets.encoders.joint import JointEncoder
from ladle.nets.ngrams import TfidfHead
from ladle.nets.trees import Forest
from ladle.tensors.codecs import stored_inputs


class JointHead(nn.Module):
    """Fill in for missing inputs, add the texts' n-grams, and let trees on the values correct the sum."""

    sums: Tensor  # Of the training rows' features. With `counts` they give the mean, which stands in for a gap.
    counts: Tensor
    witnesses: Tensor  # For each feature, the one that says whether its input is there, or else -1.

    def __init__(self, encoder: JointEncoder, outputs: int) -> None:
        super().__init__()
        self.codec, self.plain_values, self.columns = encoder.codec, encoder.plain_values, encoder.columns
        self.by_text = {name: TfidfHead(outputs) for name in encoder.parts if encoder.encoder_of(name).with_ngrams}
        self.ngrams, self.trees = nn.ModuleList(self.by_text.values()), Forest(outputs)
        witnesses = torch.full([encoder.features], -1)
        for part in encoder.parts.values():
            witnesses[part.features] = part.is_there
        self.register_buffer("witnesses", witnesses, persistent=False)
        self.register_buffer("sums", torch.zeros(encoder.features))
        self.register_buffer("counts", torch.zeros(encoder.features))

    def _are_there(self, features: Tensor) -> Tensor:
        return (features[:, self.witnesses] > 0) | (self.witnesses < 0)

    @torch.no_grad()
    def count(self, features: Tensor) -> None:
        """Take some training rows into the means."""
        self.sums += features.sum(dim=0)
        self.counts += self._are_there(features).sum(dim=0)

    def filled(self, features: Tensor) -> Tensor:
        if self.training:
            self.count(features)
        return torch.where(self._are_there(features), features, self.sums / self.counts.clamp(min=1))

    def weighed(self, features: Tensor, weights: Tensor) -> Tensor:
        """Return features with each column's scaled by the size of its `weights`, so that a long text drowns none."""
        columns = torch.from_numpy(self.columns)
        sizes = (columns.bincount(weights.cpu().square().sum(dim=0)) / columns.bincount().clamp(min=1)).sqrt()
        return self.filled(features.to(self.sums.device)).cpu() * sizes[columns]

    def tree_inputs(self, scores: Tensor, features: Tensor) -> Tensor:
        return torch.cat([features[:, self.plain_values], scores], dim=1)

    def forward(self, scores: Tensor, features: Tensor, batch: Tensor | None) -> Tensor:
        """Return the linear layer's `scores` with all else added. Only a head with n-grams needs the `batch`."""
        inputs = {} if batch is None else stored_inputs(self.codec, batch)
        for name, ngrams in self.by_text.items():
            ids, is_there = inputs[name]
            scores = scores + ngrams(torch.where(is_there[:, None], ids.long(), NO_TOKEN))
        return scores + self.trees(self.tree_inputs(scores, features)) if len(self.trees.roots) else scores
