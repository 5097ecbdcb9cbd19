"""aeon's MiniRocket with ridge regression, and how far its features are from Ladle's under the same thresholds.

python aeon_minirocket.py SERIES.npz LADLES.npz
"""

import json
import sys

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.transformations.collection.convolution_based import MiniRocket

if __name__ == "__main__":
    data, ladles = map(np.load, sys.argv[1:])
    train, test = (np.atleast_3d(data[key]).transpose(0, 2, 1) for key in ("x_train", "x_test"))
    found = {"accuracy": MiniRocketClassifier(random_state=0).fit(train, data["y_train"]).score(test, data["y_test"])}
    if train.shape[1] == 1:  # With more channels, each draws its own mixes of them.
        transform = MiniRocket().fit(train)
        transform.parameters = (*transform.parameters[:-1], ladles["thresholds"])
        gaps = np.abs(np.sort(transform.transform(ladles["series"])) - np.sort(ladles["shares"]))
        found["largest_gap"] = float(gaps.max())
    print("\n" + json.dumps(found))
