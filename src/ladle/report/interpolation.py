"""Walks from one code to another."""

import torch
from torch import Tensor

from ladle.inference import GenerativeModel
from ladle.report.figures import Sheet
from ladle.report.sheet import sheets

WALKS = 5
STOPS = 12


def interpolations(model: GenerativeModel, codes: Tensor, shows_items: bool = True) -> list[Sheet]:
    """Between pairs of the first codes. A conditional net keeps to one class along each."""
    starts = codes[:WALKS]
    ends = codes[(torch.arange(len(starts)) + WALKS) % len(codes)]
    walks = starts[:, None].lerp(ends[:, None], torch.linspace(0, 1, STOPS)[:, None]).flatten(0, 1)
    targets = torch.arange(len(starts)).repeat_interleave(STOPS) % max(1, len(model.net.conditions))
    items, note = model.apply(model.net.decode, walks, targets), "Each row goes straight from one code to another."
    return sheets("interpolations", "Interpolations", model.spec.output, items, STOPS, note, shows_items)
