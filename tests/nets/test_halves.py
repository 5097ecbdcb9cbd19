import pytest
import torch

from ladle.data.codecs.image import ImageCodec
from ladle.data.spec import Spec
from ladle.data.targets.classes import Classes
from ladle.nets.halves import read_halves


@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 9, 31), (1, 28, 28), (3, 100, 8), (3, 256, 256)])
@pytest.mark.parametrize("section", [{"name": "conv", "width": 4, "depth": 1}, {"name": "mlp", "width": 8}])
def test_halves_size_themselves_and_see_every_pixel(section, shape):
    codec = ImageCodec(shape=shape, mean=(0.5,) * shape[0], std=(0.25,) * shape[0])
    halves, images = read_halves(Spec(codec, Classes()), section, 4)[0], torch.rand(2, *shape, requires_grad=True)
    down, features = halves.down(codec, batch_norm=False)
    made = halves.up(codec, features)(down(images))
    assert made.shape == images.shape
    assert 0 <= made.min() <= made.max() <= 1
    assert (torch.autograd.grad(down(images).sum(), images)[0].abs().sum(dim=(0, 1)) > 0).all()
