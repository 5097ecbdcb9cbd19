import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import ladle
from tests.support import COLOURS, ROOT, cli, exported, picture, refusal


def close(found, expected, atol=1e-4):
    np.testing.assert_allclose(found, expected, atol=atol, rtol=1e-3)


def as_bytes(output):
    return output.transpose(0, 2, 3, 1) * 255


@pytest.fixture
def images(people):
    return np.stack([Image.open(file) for file in sorted(people.glob("p0[01]/*"))[:7]])


@pytest.mark.slow
@pytest.mark.parametrize("framing", [[], ["data.fit=stretch", "data.crop=0.8"], ["data.fit=crop", "data.crop=900"]])
def test_the_example_agrees_with_predict_on_large_turned_photos(framing, colours):
    cli(
        "train",
        "recipe=classifier",
        f"data.path={colours}",
        "data.size=16x24",
        "trainer.max_steps=8",
        "run.dir=run",
        *framing,
    )
    photos, exif = [], Image.Exif()
    for exif[0x0112] in (1, 3, 6, 8):
        colours = np.array([*COLOURS.values()])[np.random.default_rng(0).integers(3, size=(3, 5))]
        picture(colours, 0, (3, 5)).resize((2001, 1203)).save(path := f"{exif[0x0112]}.jpg", exif=exif)
        photos.append(path)
    cli("export", "run", "-o", "model.onnx")
    found = runpy.run_path(str(ROOT / "examples" / "onnx_predict.py"))["predict"]("model.onnx", photos)
    expected = [{name: float(row[name]) for name in COLOURS} for row in cli("predict", "run", *photos, "--probs").rows]
    assert [row["probs"] for row in found] == [pytest.approx(row, abs=1e-4) for row in expected]
    assert np.ptp([row["probs"]["red"] for row in found]) > 1e-3  # The turn matters, so it was applied.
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
