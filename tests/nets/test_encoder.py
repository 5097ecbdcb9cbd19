import pytest
import torch

from ladle.data.images import ImageSpec
from ladle.errors import LadleError
from ladle.nets.encoder import Encoder


def spec(*shape):
    return ImageSpec(shape=shape, mean=(0.5,) * shape[0], std=(0.25,) * shape[0])


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 8, 8), (3, 21, 50), (5, 130, 9)])
@pytest.mark.parametrize("name", ["mlp", "small_conv", "test_resnet"])
def test_nets_size_themselves(name, shape):
    encoder = Encoder(spec(*shape), {"name": name} | ({"pretrained": False} if name == "test_resnet" else {}))
    assert encoder(torch.rand(2, *shape)).shape == (2, encoder.features)


def test_a_transformer_is_built_for_the_size():
    encoder = Encoder(spec(1, 32, 48), {"name": "test_vit", "pretrained": False})
    assert encoder(torch.rand(2, 1, 32, 48)).shape == (2, encoder.features)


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
