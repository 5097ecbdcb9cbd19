from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from ladle.data import Classes, Spec
from ladle.data.codecs import Framing
from ladle.data.codecs.faces import FaceCodec
from ladle.data.codecs.faces.alignment import ARCFACE, warp
from ladle.data.codecs.image import ImageCodec
from ladle.data.items import Subject
from ladle.nets.encoders import Encoder
from ladle.tensors import prepare
from tests.stand_in_faces import face, photo, write_detector, write_net


@pytest.fixture
def codec():
    return FaceCodec.around(ImageCodec(shape=(3, 8, 8)), str(write_detector("yunet.onnx")), Framing(), None)


def error(crop, person=1):
    return np.abs(crop.astype(int) - face(person))[8:-8, 8:-8].mean()


@pytest.mark.parametrize(
    ("size", "box"),
    [
        ((240, 180), (130, 20, 90)),
        ((4000, 3000), (3100, 400, 400)),
        ((1500, 2000), (50, 300, 1400)),
        ((60, 60), (0, 0, 60)),
    ],
)
def test_a_face_of_any_size_is_found_and_aligned(codec, size, box):
    found = codec.decode_subjects([photo((1, 0, *box), size=size)])
    assert found.errors == [""]
    np.testing.assert_allclose(found.places[0, :4], [*box, box[2]], atol=0.05 * box[2])
    assert error(found.stored[0]) < 5


@pytest.mark.parametrize("degrees", [25, 90, 180, 270])
def test_a_face_in_any_orientation_comes_out_upright(codec, degrees):
    assert error(codec.decode(photo((1, 0, 130, 20, 90)).rotate(degrees, Image.Resampling.BILINEAR, expand=True))) < 5


def test_a_box_is_in_the_photo_as_people_see_it(codec):
    upright, exif = photo((1, 0, 130, 20, 90)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.rotate(90, expand=True).save("turned.png", exif=exif)
    assert np.array_equal(*codec.decode_subjects([upright, Path("turned.png")]).places)


def test_faces_come_by_prominence_and_every_photo_keeps_a_row(codec):
    group = photo((1, 0, 5, 5, 60), (2, 0, 120, 70, 100), (3, 0, 260, 100, 90), size=(360, 240))
    found = codec.decode_subjects([photo(), group, Path("missing.png"), photo(size=(1, 1))])
    assert found.rows.tolist() == [0, 1, 1, 1, 2, 3]
    assert found.errors == ["no face was found", "", "", "", "No such file or directory", "no face was found"]
    assert max(error(crop, person) for crop, person in zip(found.stored[1:4], (2, 3, 1), strict=True)) < 5
    assert np.array_equal(codec.decode(group), found.stored[1])
    assert np.array_equal(codec.decode(Subject(group, tuple(found.places[3].tolist()))), found.stored[3])


def test_a_large_face_is_averaged_and_not_sampled():
    stripes = np.zeros((800, 800, 3), np.uint8)
    stripes[:, ::2] = 200
    assert np.unique(warp(stripes, np.eye(2, 3) / 8, (90, 90))[1:, 1:]).tolist() == [100]


def test_the_crop_and_the_input_are_those_of_opencvs_own_recogniser(codec):
    theirs = cv2.FaceRecognizerSF.create(write_net("my_sface.onnx", seed=0), "")
    pixels = cv2.resize(np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8), (400, 300))
    points = np.array(ARCFACE) @ [[1.3, 0.4], [-0.4, 1.3]] + [150, 40] + np.random.default_rng(1).normal(0, 2, (5, 2))
    place = np.array([[0, 0, 0, 0, *points.ravel(), 1]], np.float32)
    crop = theirs.alignCrop(pixels[..., ::-1].copy(), place)

    own = codec.decode(Subject(Image.fromarray(pixels), tuple(place[0, :14].tolist())))
    assert np.abs(own.astype(int) - crop[..., ::-1]).max() <= 1
    encoder = Encoder(Spec(codec, Classes()), {"name": "onnx", "path": "my_sface.onnx"})
    features = encoder.pooled(prepare(codec, torch.from_numpy(crop[None, ..., ::-1].copy())))
    np.testing.assert_allclose(features, theirs.feature(crop), atol=0.01)


def test_the_usual_template_follows_the_size_of_the_crop():
    codec = FaceCodec.around(ImageCodec(shape=(3, 8, 8)), write_detector("yunet.onnx"), Framing(size=224), ARCFACE)
    assert error(codec.decode(photo((1, 0, 60, 20, 150)))[::2, ::2]) < 5
