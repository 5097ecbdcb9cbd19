"""AutoGluon's preset `medium`, on the same split as Ladle and in its time.

python autogluon_tables.py FOLDER LABEL SCORE SECONDS

FOLDER has train.csv and test.csv. SCORE is accuracy, f1 or r2.
"""

import json
import sys
import tempfile

import pandas as pd
from autogluon.tabular import TabularPredictor

if __name__ == "__main__":
    folder, label, score, seconds = sys.argv[1:]
    train, test = (pd.read_csv(f"{folder}/{split}.csv") for split in ("train", "test"))
    kind = "regression" if score == "r2" else None
    with tempfile.TemporaryDirectory() as path:
        predictor = TabularPredictor(label, kind, score, path, verbosity=0)
        predictor.fit(train, presets="medium", time_limit=float(seconds))
        print("\n" + json.dumps({score: predictor.evaluate(test)[score]}))
