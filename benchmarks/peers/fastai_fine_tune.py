"""fastai's usual way with a folder that has train/ and test/.

python fastai_fine_tune.py FOLDER BACKBONE SIZE
"""

import json
import sys

from fastai.vision.all import ImageDataLoaders, Resize, accuracy, vision_learner

if __name__ == "__main__":
    folder, backbone, size = sys.argv[1:]
    loaders = ImageDataLoaders.from_folder(folder, valid="test", item_tfms=Resize(int(size)))
    learner = vision_learner(loaders, backbone, metrics=accuracy)
    learner.fine_tune(2)
    print("\n" + json.dumps({"accuracy": learner.recorder.values[-1][-1]}))
