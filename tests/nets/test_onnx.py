from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import ladle
from ladle.data import Classes, Spec
from ladle.data.codecs.image import ImageCodec
from ladle.nets.encoders import Encoder
from ladle.tensors import prepare
from tests.stand_in_faces import write_detector, write_net
from tests.support import cli, exported, refusal

SPEC = Spec(ImageCodec(shape=(3, 112, 112)), Classes())
OWN = {"mean": [10, 20, 30], "std": [2, 4, 8], "bgr": True}


@pytest.mark.parametrize(
    ("asked", "metadata", "expected"),
    [
        ("arcface", OWN, lambda x: x / 127.5 - 1),
        ("auto", OWN, lambda x: ((x - [10, 20, 30]) / [2, 4, 8])[..., ::-1]),
        ({"mean": [0, 0, 0], "std": [255] * 3}, None, lambda x: x / 255),
    ],
)
@pytest.mark.parametrize("batch", ["1", "N"])
def test_the_net_gets_the_input_that_is_named(asked, metadata, expected, batch):
    file = write_net("net.onnx", batch, metadata, seed=0)
    pixels = np.random.default_rng(0).integers(0, 256, (3, 112, 112, 3), np.uint8)
    encoder = Encoder(SPEC, {"name": "onnx", "path": file, "preprocessing": asked})
    filters = onnx.numpy_helper.to_array(onnx.load(file).graph.initializer[0])
    found = encoder.pooled(prepare(SPEC.codec, torch.from_numpy(pixels)))
    np.testing.assert_allclose(found, np.einsum("nhwc,fchw->nf", expected(pixels), filters), atol=1e-3)


@pytest.mark.parametrize("mirror", ["false", "true"])
@pytest.mark.slow
def test_a_classifier_holds_the_file_and_exports_with_it(colours, mirror):
    file = Path(write_net("net.onnx", seed=0))
    run = ladle.train(
        "classifier", colours, ["net.path=net.onnx", "net.preprocessing=imagenet", f"net.mirror={mirror}"]
    )
    file.unlink()
    assert run.results["test"]["accuracy"] == 1
    assert cli("eval", run.dir, colours).json == run.results["test"]
    model, files = ladle.load(run.dir / "model"), sorted(colours.glob("*/00[01].png"))
    answers = exported(run.dir)[0](input=model.codec.decode_all(files)[0])
    np.testing.assert_allclose(answers["probs"], model.predict(files, probs=True).probs, atol=1e-4)


def test_a_file_that_is_missing_or_of_the_wrong_kind_is_refused_with_its_key(colours, texts):
    command = "train", "recipe=metric/faces", f"data.path={colours}"
    net, detector = write_net("sface.onnx"), write_detector("yunet.onnx")
    Path("page.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    assert "add net.path=FILE" in refusal(*command)
    assert "add data.detector=FILE" in refusal(*command, f"net.path={net}")
    for wrong in (detector, "page.onnx", "missing.onnx", "hf://no"):
        assert "net.path" in refusal(*command, f"net.path={wrong}")
    for wrong in (net, "page.onnx", "missing.onnx"):
        assert "data.detector" in refusal(*command, f"net.path={net}", f"data.detector={wrong}")
    assert "Set net.preprocessing: sface, arcface" in refusal(*command, f"net.path={write_net('w600k.onnx')}")
    assert "no face was found" in refusal(*command, f"net.path={net}", f"data.detector={detector}")
    assert "is for images" in refusal(*command, f"net.path={net}", f"data.path={texts}")
