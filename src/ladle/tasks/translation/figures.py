"""What translation does to images."""

import torch

from ladle.report import Sheet, sheets
from ladle.tasks.translation.domains import by_domain
from ladle.tasks.translation.scores import Translate
from ladle.tensors import Dataset


@torch.no_grad()
def round_trips(translate: Translate, data: Dataset, split: str, each: int, device: torch.device) -> Sheet:
    """With up to `each` images of both domains."""
    trips = []
    for domain, rows in enumerate(by_domain(data, data.sample(split, len(data.index)))):
        there = translate(start := data.inputs(rows[:each], device), 1 - domain)
        trips.append(torch.stack([start, there, translate(there, domain)], dim=1).flatten(0, 1))
    note = "Each input, its translation, and the way back. First {}, then {}.".format(*data.spec.classes)
    return sheets("translations", "Translations", data.codec, torch.cat(trips), 12, note)[0]
