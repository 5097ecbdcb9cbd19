from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ladle
from ladle.data.codecs import Framing
from ladle.data.codecs.image import ImageCodec
from ladle.data.items import BadItem, Stack
from ladle.errors import LadleError
from tests.support import cli

WIDE = np.full((20, 60, 3), 100, np.uint8)
WIDE[:, :6], WIDE[:, -6:] = (255, 0, 0), (0, 0, 255)


def seen(pixels, **framing):
    image = Image.fromarray(pixels)
    return ImageCodec.infer([image], Framing(**framing)).decode(image)


@pytest.mark.parametrize("fit", ["pad", "stretch"])
def test_both_edges_stay_in_the_frame(fit):
    middle = seen(WIDE, size=30, fit=fit)[15]
    assert (middle[0].tolist(), middle[-1].tolist()) == ([255, 0, 0], [0, 0, 255])


def test_padding_keeps_the_shape():
    assert seen(WIDE, size=30, fit="pad").any(axis=(1, 2)).sum() == 10


@pytest.mark.parametrize("framing", [{"size": 10, "fit": "crop"}, {"crop": 20}, {"crop": "10x40"}, {"crop": 0.5}])
def test_cropping_happens_when_asked_for(framing):
    assert (seen(WIDE, **framing) == 100).all()


def test_sizes(capsys):
    assert seen(WIDE).shape == (20, 60, 3)
    assert seen(WIDE, size="8x16").shape == (8, 16, 3)
    assert "reduced" not in capsys.readouterr().err
    assert seen(np.zeros((600, 1200), np.uint8)).shape == (48, 88, 1)
    said = capsys.readouterr().err
    assert all(words in said for words in ("600x1200", "48x88", "Warning: Images are reduced 13.6 times"))
    with pytest.raises(LadleError, match=r"data\.size should be N or HxW"):
        seen(WIDE, size="big")


def test_files_decode_to_what_a_person_sees():
    codec = ImageCodec(shape=(3, 20, 60))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(WIDE)).save("turned.png", exif=exif)
    Image.fromarray(np.full((20, 60), 100 * 257, np.uint16)).save("deep.png")
    Image.new("RGBA", (60, 20), (9, 9, 9, 0)).save("clear.png")
    np.testing.assert_array_equal(codec.decode(Path("turned.png")), WIDE)
    assert (codec.decode(Path("deep.png")) == 100).all()
    assert (codec.decode(Path("clear.png")) == 255).all()


def test_a_truncated_jpeg_is_an_error():
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8)).save("cut.jpg")
    Path("cut.jpg").write_bytes(Path("cut.jpg").read_bytes()[:1500])
    with pytest.raises(BadItem, match="truncated"):
        ImageCodec(shape=(3, 64, 64)).decode(Path("cut.jpg"))


@pytest.mark.parametrize("trained_on", [WIDE, WIDE / 255, WIDE / 1.0])
@pytest.mark.parametrize("given", [WIDE, WIDE / 255, WIDE / 1.0])
def test_an_array_on_another_usual_scale_is_the_same_picture(trained_on, given):
    codec = ImageCodec.infer(Stack(trained_on[None], "").rows(), Framing())
    expected = codec.decode(Image.fromarray(WIDE))
    np.testing.assert_allclose(codec.decode(Stack(given[None], "").rows()[0]), expected, atol=1e-6)


def test_an_array_on_a_foreign_scale_is_refused():
    with pytest.raises(BadItem, match="values from -2 to 2"):
        ImageCodec(shape=(3, 20, 60)).decode(Stack(WIDE[None] / 255 * 4 - 2, "").rows()[0])


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [(np.float32, 290, 310), (np.float32, -1, 1), (np.uint16, 30000, 30500), (np.uint8, 100, 110)],
)
def test_floats_and_narrow_ranges_are_scaled_by_the_training_images(dtype, black, white):
    def saved(name, *shares):
        Image.fromarray((black + (white - black) * np.tile(shares, (8, 4))).astype(dtype)).save(name)
        return Path(name)

    codec = ImageCodec.infer([saved("dark.tif", 0, 0.4), saved("bright.tif", 0.6, 1)], Framing())
    np.testing.assert_allclose(codec.decode(saved("new.tif", 0.2, 0.8))[0, :2, 0], [51, 204], atol=1)


def test_files_that_decode_alike_are_named():
    for number in range(3):
        pixels = WIDE.copy()
        pixels[0, 0] = number
        Path("data").mkdir(exist_ok=True)
        Image.fromarray(pixels).save(f"data/{number}.png")
    assert "the same as another" not in cli("inspect", "data").err
    said = cli("train", "recipe=autoencoder", "data.path=data", "data.crop=16", code=2).err
    assert "3 files differ, and yet the net sees each as the same as another" in said


def test_an_array_with_transparency_is_one_image(colour_run):
    pixels = np.full((16, 16, 4), (200, 40, 40, 255), np.uint8)
    assert ladle.load(colour_run).predict(pixels).label.tolist() == ["red"]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "I;16"])
def test_a_huge_image_is_reduced_in_strips_to_nearly_the_same_pixels(mode, monkeypatch):
    ramp = np.add.outer(np.arange(301) / 2, np.arange(403) / 4)
    image = Image.fromarray(np.dstack([ramp, ramp[::-1], ramp[:, ::-1], ramp]).astype(np.uint8))
    image = Image.fromarray((ramp * 257).astype(np.uint16)) if mode == "I;16" else image.convert(mode)
    (exif := Image.Exif())[0x0112] = 6  # On its side.
    image.save("large.png", exif=exif)
    codec = ImageCodec(shape=(3, 8, 8), fit="stretch")
    whole = codec.decode(Path("large.png"))
    monkeypatch.setattr("ladle.data.codecs.image.pixels.HUGE_PIXELS", 100_000)
    monkeypatch.setattr("ladle.data.codecs.image.pixels.STRIP_PIXELS", 10_000)
    assert codec.pixels(Path("large.png"), 16).shape == (202, 151, 3)
    assert np.abs(codec.decode(Path("large.png")).astype(int) - whole).max() <= 2
