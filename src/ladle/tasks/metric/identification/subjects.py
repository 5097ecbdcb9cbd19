"""Of an item's subjects, such as the faces in a photo, pick the one that its label means."""

from collections.abc import Sequence

import numpy as np

from ladle.console import log
from ladle.data import Array, Index, Subject, by_class
from ladle.errors import counted, listed
from ladle.runtime.stream import Outputs

MOST_COMPARED = 64  # Of an identity's items.


def pick(found: Outputs, labels: Sequence[str] | Array, threshold: float) -> tuple[Array, Array]:
    """For each item: the row of `found` that its label means, and whether that agrees with the label's other items.

    An item with no label, or with nothing to compare it with, gives its most prominent subject.
    """
    picked, labels = np.unique(found.rows, return_index=True)[1], np.asarray(labels)
    agrees, usable = np.ones(len(picked), bool), np.flatnonzero((found.errors == "") & (labels[found.rows] != ""))
    for own in by_class(usable, np.unique(labels, return_inverse=True)[1][found.rows]):
        items, item_of = np.unique(found.rows[own], return_inverse=True)
        if len(items) > 1:
            best, agrees[items] = _agreement(found.results[own], item_of, threshold)
            picked[items] = own[best]
    return picked, agrees


def _agreement(embeddings: Array, item_of: Array, threshold: float) -> tuple[Array, Array]:
    """For each item of one identity: its best subject, and whether that matches the best of any other item.

    What counts is whether subjects match, and not how closely: a picture on the wall is more like itself than a face.
    """
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-12)
    items = np.arange(item_of[-1] + 1)
    compared = items[:: -(-len(items) // MOST_COMPARED)]
    seen = np.column_stack([(unit @ unit[item_of == item].T).max(axis=1) >= threshold for item in compared])
    is_most_prominent = np.diff(item_of, prepend=-1) > 0
    support = np.ma.array(seen, mask=item_of[:, None] == compared).mean(axis=1).data + is_most_prominent / 2
    # Two people may be together in every item. Favouring whoever leads settles on the same one in all of them.
    support += unit @ unit[support.argmax()] >= threshold
    order = np.lexsort((-support, item_of))
    best = order[np.searchsorted(item_of[order], items)]
    return best, ((unit[best] @ unit[best[compared]].T >= threshold) & (items[:, None] != compared)).any(axis=1)


def subjects_of(index: Index, found: Outputs, picked: Array, agrees: Array) -> list[Subject]:
    """Each item's picked subject. It warns of the items that match no other with their label."""
    if odd := [name for name, agreed in zip(index.names, agrees, strict=True) if not agreed]:
        log.warning(
            f"{counted(len(odd), 'item')} did not match any other with the same label, and may be misfiled: "
            f"{listed(odd, 5)}."
        )
    return [
        Subject(item, tuple(found.places[at].tolist()), str(found.errors[at]), int(count) - 1, bool(agreed))
        for item, at, count, agreed in zip(index.items, picked, np.bincount(found.rows), agrees, strict=True)
    ]
