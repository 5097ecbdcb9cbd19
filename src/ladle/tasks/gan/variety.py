"""Penalise samples that differ less from each other than real items do. A critic is slow to notice that."""

import torch
import torch.nn.functional as F
from torch import Tensor


def sameness(real: Tensor, fake: Tensor, classes: Tensor) -> Tensor:
    return (entropies(real, classes) - entropies(fake, classes)).relu().sum()


def entropies(items: Tensor, classes: Tensor) -> Tensor:
    """Estimate entropy, up to scale, as the mean log distance from each item to the nearest other of its class.

    Images get a second one with each channel standardised, since mere changes of light would satisfy the first.
    """
    views = torch.stack([items, F.instance_norm(items)] if items.ndim == 4 else [items]).flatten(2)
    is_other = ~torch.eye(len(items), dtype=torch.bool, device=items.device)
    is_peer = is_other & (classes[:, None] == classes)
    is_compared = torch.where(is_peer.any(dim=1, keepdim=True), is_peer, is_other)
    return (torch.cdist(views, views).masked_fill(~is_compared, torch.inf).amin(dim=2) + 1e-6).log().mean(dim=1)
