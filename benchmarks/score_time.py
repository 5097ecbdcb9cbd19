"""The median time in which a loaded model scores one image, from its file.

python benchmarks/score_time.py MODEL FOLDER
"""

import json
import statistics
import sys
import timeit
from functools import partial
from pathlib import Path

import ladle

model, files = ladle.load(sys.argv[1]), sorted(Path(sys.argv[2]).iterdir())[:50]
seconds = [timeit.timeit(partial(model.score, file), number=1) for file in files]
print(json.dumps({"milliseconds": 1000 * statistics.median(seconds)}))
