"""Does a classifier that knows nothing of a translation run take its translations for the other set?

    python benchmarks/translation_judged.py RUN DATA

DATA has train/ and test/, each with the two folders. The classifier is a small conv net, trained on train/ alone.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import ladle

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    translator = ladle.load(args.run)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"net": "small_conv", "data.size": 64, "data.fit": "crop", "data.batch_size": 64, "run.dir": folder}
        settings |= {"trainer.max_epochs": 8, "data.filter.classes": list(translator.classes)}
        judge = ladle.train("classifier", args.data, settings).model
        for start, goal in (translator.classes, translator.classes[::-1]):
            inputs = args.data / "test" / start
            before = np.mean(judge.predict(inputs).label == goal)
            after = np.mean([judge.predict(image).label[0] == goal for image in translator.translate(inputs, goal)])
            print(f"Of the test's {start}, taken for {goal}: {before:.1%} as they are, and {after:.1%} translated.")
