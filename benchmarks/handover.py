"""For a classifier's run with a frozen encoder: what `--unfamiliar` flags, and which swapped labels an audit finds.

python benchmarks/handover.py RUN [OTHER_FOLDER...]
"""

import sys
from dataclasses import replace

import numpy as np

import ladle
from ladle.runtime.familiar import Familiar
from ladle.tasks.classifier.audit import find_label_issues

SWAPPED, LOOKED_AT = 0.05, 0.1
MOST_OTHERS = 300

if __name__ == "__main__":
    model, random = ladle.load(sys.argv[1]), np.random.default_rng(0)
    data, found = model.audited(None)
    features = model.features(data, rows := np.sort(found.rows))
    flags = Familiar(**model.card.arrays).flags(features)
    print(f"Flagged as unfamiliar: {flags[data.splits[rows] == 'test'].mean():.1%} of the test split")
    for folder in sys.argv[2:]:
        items = [item for item in model.collect(folder).items if "ground_truth" not in item.parts]
        some = [items[place] for place in random.permutation(len(items))[:MOST_OTHERS]]
        print(f"  {model.predict(some, unfamiliar=True).unfamiliar.mean():.1%} of {len(some)} from {folder}")

    # The features do not depend on the labels, so these are swapped in memory.
    swapped, targets = random.choice(rows, round(SWAPPED * len(rows)), replace=False), data.targets.copy()
    targets[swapped] = (targets[swapped] + random.integers(1, len(model.classes), len(swapped))) % len(model.classes)
    found = find_label_issues(replace(data, stored_targets=targets), rows, features)
    is_swapped = np.isin(found.rows, swapped)
    on_top = is_swapped[: round(LOOKED_AT * len(rows))].sum() / len(swapped)
    mended = (found.suggested == data.targets[found.rows])[is_swapped].mean()
    print(
        f"Of {len(swapped)} swaps, {on_top:.1%} are in the top tenth, and {mended:.1%} get their old label suggested."
    )
