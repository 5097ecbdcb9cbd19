"""Embed every face in a folder of photos with dlib's own detector, aligner and net, in one process for each core.

python dlib_faces.py FOLDER
"""

import json
import os
import sys
import time
from importlib.util import find_spec
from multiprocessing import Pool
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Each process has one core.

import dlib

MODELS = Path(find_spec("face_recognition_models").origin).with_name("models")
detect = dlib.get_frontal_face_detector()
align = dlib.shape_predictor(str(MODELS / "shape_predictor_5_face_landmarks.dat"))
net = dlib.face_recognition_model_v1(str(MODELS / "dlib_face_recognition_resnet_model_v1.dat"))


def embed(file):
    photo = dlib.load_rgb_image(str(file))
    return [list(net.compute_face_descriptor(photo, align(photo, box))) for box in detect(photo)]


if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).rglob("*.jpg"))
    with Pool() as pool:
        start = time.monotonic()
        found = pool.map(embed, files)
    print(
        json.dumps({"photos_a_second": len(files) / (time.monotonic() - start), "with_a_face": sum(map(bool, found))})
    )
