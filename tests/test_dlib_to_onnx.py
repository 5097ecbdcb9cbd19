import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

from ladle.data import Classes, Spec
from ladle.data.codecs.image import ImageCodec
from ladle.nets.encoders import Encoder
from ladle.tensors import prepare
from tests.stand_in_faces import photo
from tests.support import ROOT

# Every 16th number that dlib 19.24.2's `compute_face_descriptor` gives for the picture below.
DLIBS = [-0.04781, -0.10686, -0.163658, 0.085263, 0.172271, -0.126048, -0.099027, 0.188692]


@pytest.mark.slow
def test_the_converted_net_gives_what_dlib_gives():
    models = Path(find_spec("face_recognition_models").origin).with_name("models")
    convert = runpy.run_path(ROOT / "tools" / "dlib_to_onnx.py")["convert"]
    Path("dlib.onnx").write_bytes(convert((models / "dlib_face_recognition_resnet_model_v1.dat").read_bytes()))
    codec = ImageCodec(shape=(3, 150, 150))
    encoder = Encoder(Spec(codec, Classes()), {"name": "onnx", "path": "dlib.onnx"})
    picture = np.array(photo((1, 0, 20, 10, 112), size=(150, 150)))
    np.testing.assert_allclose(
        encoder.pooled(prepare(codec, torch.from_numpy(picture[None])))[0, ::16], DLIBS, atol=1e-5
    )
