import pytest
import torch

from ladle.data.codecs.image import ImageCodec
from ladle.data.spec import Spec
from ladle.data.targets.classes import Classes
from ladle.errors import LadleError
from ladle.nets.encoders import Encoder


def spec(*shape):
    return Spec(ImageCodec(shape=shape, mean=(0.5,) * shape[0], std=(0.25,) * shape[0]), Classes())


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 8, 8), (3, 21, 50), (5, 130, 9)])
@pytest.mark.parametrize("name", ["mlp", "small_conv", "test_resnet"])
def test_nets_size_themselves(name, shape):
    encoder = Encoder(spec(*shape), {"name": name} | ({"pretrained": False} if name == "test_resnet" else {}))
    assert encoder(torch.rand(2, *shape)).shape == (2, encoder.features)


def test_a_transformer_is_built_for_the_size():
    encoder = Encoder(spec(1, 32, 48), {"name": "test_vit", "pretrained": False})
    assert encoder(torch.rand(2, 1, 32, 48)).shape == (2, encoder.features)


@pytest.mark.parametrize(("name", "added"), [("test_resnet", 192), ("test_convnext", 48), ("test_vit", 64)])
def test_two_stages_add_to_the_usual_features(name, added):
    one, two = (
        Encoder(spec(3, 32, 32), {"name": name, "pretrained": False, "two_stages": both}).eval()
        for both in (False, True)
    )
    two.load_state_dict(one.state_dict())
    assert Encoder(spec(3, 32, 32), two.section).features == two.features == one.features + added
    batch = torch.rand(2, 3, 32, 32)
    torch.testing.assert_close(two(batch)[:, : one.features], one(batch))


def test_a_net_whose_stages_timm_does_not_give_is_saved_with_one(monkeypatch):
    monkeypatch.delattr("timm.models.ResNet.forward_intermediates")
    encoder = Encoder(spec(3, 32, 32), {"name": "test_resnet", "pretrained": False, "two_stages": True})
    assert encoder.section["two_stages"] is False
    assert encoder(torch.rand(2, 3, 32, 32)).shape == (2, encoder.body.model.num_features)


def test_the_small_net_sees_the_last_row_and_column_of_an_odd_image():
    image = torch.rand(8, 1, 29, 29, requires_grad=True)
    Encoder(spec(1, 29, 29), {"name": "small_conv"}).eval()(image).sum().backward()
    assert image.grad[..., -1, -1].abs().sum() > 0


def test_mirror_averaging():
    images = torch.rand(2, 1, 8, 8)
    for mirror in (True, False):
        encoder = Encoder(spec(1, 8, 8), {"name": "small_conv", "mirror": mirror}).eval()
        assert torch.allclose(encoder(images), encoder(images.flip(-1))) == mirror


def test_a_mistyped_backbone_gets_the_nearest():
    with pytest.raises(LadleError, match="Did you mean 'resnet18'"):
        Encoder(spec(3, 8, 8), {"name": "resnett18"})
