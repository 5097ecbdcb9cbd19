"""Typos in a batch of code points: Chinese characters that sound or look alike, and slips on a Latin keyboard."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import torch
from torch import Tensor

Kind = Literal["sound", "shape", "keyboard", "swap", "drop"]
KINDS: tuple[Kind, ...] = get_args(Kind)
KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
SLOTS = 64  # Each character's stand-ins share this many slots by their weights, so that a draw is one lookup.
POINTS = 0xA000  # The tables end with the common Chinese characters.
LAST_LATIN = 0x24F

Weights = Mapping[str, Mapping[str, float]]  # For each character, how likely each other is to stand in for it.


def mistype(batch: Tensor, rate: float, kinds: Sequence[Kind]) -> Tensor:
    """Each character goes wrong with the chance `rate`, in one of the `kinds` that apply to it."""
    applies, rows, slots = _tables(batch.device, tuple(kinds))
    points = batch.clamp(max=POINTS - 1)
    possible = applies[points]
    choice = (possible * (1 + torch.rand(possible.shape, device=batch.device))).argmax(dim=2)
    hit = possible.any(dim=2) & (torch.rand(batch.shape, device=batch.device) < rate)
    stand_ins = slots[rows[points, choice], torch.randint_like(batch, SLOTS)]
    batch = torch.where(hit & (stand_ins > 0), stand_ins, batch)

    following = torch.nn.functional.pad(batch[:, 1:], (0, 1))
    swap = hit & (choice == KINDS.index("swap")) & (following > 0)
    swap &= ~swap.roll(1, 1)
    batch = torch.where(swap, following, torch.where(swap.roll(1, 1), batch.roll(1, 1), batch))

    drop = hit & (choice == KINDS.index("drop"))
    drop[:, 0] = False  # So that no text becomes empty.
    return batch.masked_fill(drop, 0).gather(1, drop.byte().argsort(dim=1, stable=True))


@cache
def _tables(device: torch.device, kinds: tuple[Kind, ...]) -> tuple[Tensor, Tensor, Tensor]:
    """By code point and kind: whether it applies, and the row of its stand-ins' slots. Row 0 is empty."""
    rows, slots = np.zeros((POINTS, len(KINDS)), np.int64), [np.zeros(SLOTS, np.int64)]
    for kind, weights in enumerate((sound_alikes(), look_alikes(), neighbouring_keys())):
        for character, others in weights.items():
            ends = np.cumsum(list(others.values()))
            chosen = np.searchsorted(ends, (np.arange(SLOTS) + 0.5) / SLOTS * ends[-1])
            rows[ord(character), kind] = len(slots)
            slots.append(np.array([*map(ord, others)])[chosen])
    applies = rows > 0
    applies[: LAST_LATIN + 1, KINDS.index("swap") :] = [[chr(point).isalpha()] for point in range(LAST_LATIN + 1)]
    return (
        torch.tensor(applies & [kind in kinds for kind in KINDS], device=device),
        torch.tensor(rows, device=device),
        torch.tensor(np.stack(slots), device=device),
    )


def _characters() -> Iterator[tuple[str, str, dict[str, int], str, str]]:
    """Each with its script, how often it has each toneless reading, and its Cangjie and four-corner codes."""
    for line in Path(__file__).with_name("characters.tsv").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            character, script, readings, cangjie, corners = line.split("\t")
            counts = {reading: int(count) for reading, count in (one.split(":") for one in readings.split())}
            yield character, script, counts, cangjie, corners


def _may_mix(script: str, other: str) -> bool:
    """Those that both scripts share count as simplified, as most text is."""
    return other == "both" or other == ("traditional" if script == "traditional" else "simplified")


def sound_alikes() -> Weights:
    """A polyphone takes each reading as often as it has it, and then a character as often as that has the reading."""
    characters, by_reading = list(_characters()), defaultdict(list)
    for character, script, counts, _, _ in characters:
        for reading, count in counts.items():
            by_reading[reading].append((character, script, count))
    weights: dict[str, Counter[str]] = defaultdict(Counter)
    for character, script, counts, _, _ in characters:
        for reading, count in counts.items():
            others = {one: n for one, its, n in by_reading[reading] if one != character and _may_mix(script, its)}
            total = sum(others.values())
            for other, often in others.items():
                weights[character][other] += count * often / total  # type: ignore[assignment]
    return weights


def look_alikes() -> Weights:
    """Characters that share their four corners and a Cangjie part, their last three parts, or all parts but one."""
    families = defaultdict(list)
    for character, script, counts, cangjie, corners in _characters():
        keys = {f"{corners} {part}" for part in cangjie if corners}
        keys |= {f"{cangjie[:at]}?{cangjie[at + 1 :]}" for at in range(len(cangjie)) if len(cangjie) >= 3}
        keys |= {f"*{cangjie[-3:]}"} if len(cangjie) >= 3 else set()
        for key in sorted(keys):
            families[key].append((character, script, sum(counts.values())))
    weights: dict[str, dict[str, float]] = defaultdict(dict)
    for family in families.values():
        for character, script, _ in family:
            for other, its, count in family:
                if other != character and _may_mix(script, its):
                    weights[character][other] = count**0.5
    return weights


def neighbouring_keys() -> Weights:
    places = {
        key: complex(column + row / 2, row) for row, keys in enumerate(KEYBOARD) for column, key in enumerate(keys)
    }
    return {
        key: {other: 1 for other, at in places.items() if 0 < abs(at - place) < 1.2} for key, place in places.items()
    }
