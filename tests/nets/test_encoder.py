import json

import pytest
import timm
import torch
from safetensors.torch import save_file

from ladle.data.codecs.image import ImageCodec
from ladle.data.spec import Spec
from ladle.data.targets.classes import Classes
from ladle.errors import LadleError
from ladle.nets.encoders import Encoder
from ladle.nets.layers import weights_digest
from ladle.nets.memory_format import use_channels_last


def spec(*shape):
    return Spec(ImageCodec(shape=shape, mean=(0.5,) * shape[0], std=(0.25,) * shape[0]), Classes())


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 8, 8), (3, 21, 50), (5, 130, 9)])
@pytest.mark.parametrize("name", ["mlp", "small_conv", "test_resnet"])
def test_nets_size_themselves(name, shape):
    encoder = Encoder(spec(*shape), {"name": name} | ({"pretrained": False} if name == "test_resnet" else {}))
    assert encoder.pooled(torch.rand(2, *shape)).shape == (2, encoder.features)


def test_a_transformer_is_built_for_the_size():
    encoder = Encoder(spec(1, 32, 48), {"name": "test_vit", "pretrained": False})
    assert encoder.pooled(torch.rand(2, 1, 32, 48)).shape == (2, encoder.features)


@pytest.mark.parametrize(("name", "added"), [("test_resnet", 192), ("test_convnext", 48), ("test_vit", 64)])
def test_two_stages_add_to_the_usual_features(name, added):
    one, two = (
        Encoder(spec(3, 32, 32), {"name": name, "pretrained": False, "two_stages": both}).eval()
        for both in (False, True)
    )
    two.load_state_dict(one.state_dict())
    assert Encoder(spec(3, 32, 32), two.architecture()).features == two.features == one.features + added
    batch = torch.rand(2, 3, 32, 32)
    torch.testing.assert_close(two.pooled(batch)[:, : one.features], one.pooled(batch))


def test_a_net_whose_stages_timm_does_not_give_is_saved_with_one(monkeypatch):
    monkeypatch.delattr("timm.models.ResNet.forward_intermediates")
    encoder = Encoder(spec(3, 32, 32), {"name": "test_resnet", "pretrained": False, "two_stages": True})
    assert encoder.architecture()["two_stages"] is False
    assert encoder.pooled(torch.rand(2, 3, 32, 32)).shape == (2, encoder.body.model.num_features)


def test_the_small_net_sees_the_last_row_and_column_of_an_odd_image():
    image = torch.rand(8, 1, 29, 29, requires_grad=True)
    Encoder(spec(1, 29, 29), {"name": "small_conv"}).eval().pooled(image).sum().backward()
    assert image.grad[..., -1, -1].abs().sum() > 0


def test_mirror_averaging():
    images = torch.rand(2, 1, 8, 8)
    for mirror in (True, False):
        encoder = Encoder(spec(1, 8, 8), {"name": "small_conv", "mirror": mirror}).eval()
        assert torch.allclose(encoder.pooled(images), encoder.pooled(images.flip(-1))) == mirror


def test_a_mistyped_backbone_gets_the_nearest():
    with pytest.raises(LadleError, match="Did you mean 'resnet18'"):
        Encoder(spec(3, 8, 8), {"name": "resnett18"})


@pytest.mark.parametrize("two_stages", [False, True])
@pytest.mark.parametrize(("name", "stride"), [("test_resnet", 32), ("test_vit", 16)])
def test_maps_keep_the_layout_of_the_image(name, stride, two_stages):
    encoder = Encoder(spec(3, 64, 96), {"name": name, "pretrained": False, "two_stages": two_stages})
    assert encoder(torch.rand(2, 3, 64, 96)).maps.shape[2:] == (64 // stride, 96 // stride)


@pytest.mark.parametrize(("name", "arguments"), [("test_resnet", {"act_layer": "gelu"}), ("fbnetc_100", {})])
def test_a_saved_backbone_is_the_net_that_its_weights_were_made_for(name, arguments, tmp_path):
    net = timm.create_model(name, **arguments)
    save_file(net.state_dict(), tmp_path / "model.safetensors")
    config = {"architecture": name, "pretrained_cfg": net.pretrained_cfg, "model_args": arguments}
    (tmp_path / "config.json").write_text(json.dumps(config))
    first = Encoder(spec(3, 32, 32), {"name": f"local-dir:{tmp_path}"}).eval()
    again = Encoder(spec(3, 32, 32), json.loads(json.dumps(first.architecture()))).eval()
    again.load_state_dict(first.state_dict())
    batch = torch.rand(2, 3, 32, 32)
    assert str(again) == str(first)
    assert torch.equal(again.pooled(batch), first.pooled(batch))


def test_a_wrong_size_is_not_blamed_on_the_connection():
    with pytest.raises(LadleError, match=r"Cannot build nest_tiny_jx for images of 50x50"):
        Encoder(spec(3, 50, 50), {"name": "nest_tiny_jx"})


def test_weights_of_any_type_have_a_digest():
    net = torch.nn.BatchNorm1d(3).bfloat16()
    before = weights_digest(net)
    net.running_mean += 1
    assert weights_digest(net) != before


def test_on_an_apple_gpu_an_older_batch_norm_never_gets_channels_last(monkeypatch):
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.11.0"))
    net = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4))
    use_channels_last(net, torch.device("mps"))
    assert net(torch.rand(2, 8, 8, 3).permute(0, 3, 1, 2)).is_contiguous()
