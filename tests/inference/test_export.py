from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import ladle
from tests.support import COLOURS, ROOT, exported, refusal


def close(found, expected, atol=1e-4):
    np.testing.assert_allclose(found, expected, atol=atol, rtol=1e-3)


def as_bytes(output):
    return output.transpose(0, 2, 3, 1) * 255


@pytest.fixture
def images(people):
    return np.stack([Image.open(file) for file in sorted(people.glob("p0[01]/*"))[:7]])


@pytest.mark.slow
def test_a_classifier_with_how_to_decode_its_input(colour_run, images):
    (run, about), model = exported(colour_run), ladle.load(colour_run)
    close(run(input=images)["probs"], model.predict(images, probs=True).probs)
    assert (about["classes"], about["input"]["shape"]) == (sorted(COLOURS), [3, 16, 16])
    assert str(ROOT).encode() not in Path("model.onnx").read_bytes()


@pytest.mark.slow
def test_an_embedding_with_its_threshold(unbroken, images):
    Path("run").symlink_to(unbroken("metric"))
    (run, about), model = exported("run"), ladle.load("run")
    close(run(input=images)["embedding"], model.embed(images))
    assert about["threshold"] == model.verify(*images[:2])["threshold"]


@pytest.mark.slow
def test_an_autoencoder_and_its_halves(unbroken, images):
    Path("run").symlink_to(unbroken("autoencoder"))
    (run, about), model = exported("run"), ladle.load("run")
    close(run(input=images)["score"], model.score(images).score)
    assert about["threshold"] == model.threshold
    close(codes := exported("run", "--half", "encoder")[0](input=images)["code"], model.embed(images))
    close(as_bytes(exported("run", "--half", "decoder")[0](code=codes)["output"]), model.decode(codes), 0.51)
    assert "Did you mean 'encoder'" in refusal("export", "run", "-o", "model.onnx", "--half", "encode")


@pytest.mark.slow
def test_both_halves_of_a_gan(unbroken, images):
    Path("run").symlink_to(unbroken("gan"))
    model, codes = ladle.load("run"), np.random.default_rng(0).standard_normal((2, 64), np.float32)
    made = exported("run")[0](code=codes, label=np.array([3, 3]))["output"]
    close(as_bytes(made), model.decode(codes, model.classes[3]), 0.51)
    close(exported("run", "--half", "discriminator")[0](input=images)["score"], model.score(images).score)


@pytest.mark.parametrize("net", ["text_conv", "text_rnn"])
@pytest.mark.slow
def test_text_goes_in_as_code_points(texts, net):
    model = ladle.train(
        "classifier", texts, [f"net={net}", "data.length=12", "trainer.max_steps=5", "run.dir=run"]
    ).model
    points = np.array([[*map(ord, "好吃 ζ great".ljust(12, "\0"))]], np.int32)
    close(exported("run")[0](input=points)["probs"], model.predict("好吃 ζ great", probs=True).probs)


def test_a_pipeline_is_one_graph(people, unbroken, images):
    Path("first").symlink_to(unbroken("autoencoder"))
    model = ladle.train("classifier", people, ["data.encoder=first", "trainer.max_steps=5", "run.dir=run"]).model
    close(exported("run")[0](input=images)["probs"], model.predict(images, probs=True).probs)


class TwoFaced(torch.nn.Flatten):
    def forward(self, batch):
        return super().forward(batch) + torch.onnx.is_in_onnx_export()


def test_a_graph_that_disagrees_is_not_written(colours):
    model = ladle.train("classifier", colours, {"net": TwoFaced, "trainer.max_steps": 1}).model
    with pytest.raises(ladle.LadleError, match="onnxruntime and PyTorch disagree"):
        model.export("model.onnx")
    assert not Path("model.onnx").exists()
