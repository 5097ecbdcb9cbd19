import pytest
import torch

from tests.support import augmentation

SETTINGS = {
    "flip": True,
    "shift": 0.2,
    "rotate": 30,
    "shear": 20,
    "scale": 0.3,
    "crop": 0.3,
    "brightness": 0.4,
    "contrast": 0.4,
    "saturation": 0.4,
    "hue": 0.2,
    "erase": 0.5,
    "noise": 0.1,
}


@pytest.fixture
def copies():
    torch.manual_seed(0)
    return torch.rand(1, 3, 12, 20).repeat(32, 1, 1, 1)


def test_nothing_is_on_by_default(copies):
    assert augmentation()(copies) is copies


@pytest.mark.parametrize("name", SETTINGS)
def test_each_item_gets_its_own_draw_and_gradients_pass(name, copies):
    changed = augmentation(**{name: SETTINGS[name]})(copies.requires_grad_())
    assert changed.shape == copies.shape
    assert len(changed.detach().unique(dim=0)) > 1
    changed.sum().backward()
    assert copies.grad.abs().sum() > 0


def test_a_shift_moves_whole_pixels_within_its_limit():
    dot = torch.zeros(500, 1, 11, 21)
    dot[:, 0, 5, 10] = 1
    _, _, rows, columns = (augmentation(shift=0.2)(dot) == 1).nonzero().T
    assert len(rows) == 500
    assert (set(rows.tolist()), set(columns.tolist())) == (set(range(3, 8)), set(range(6, 15)))


def test_a_rotation_keeps_a_circle_round_in_a_wide_frame():
    y, x = torch.meshgrid(torch.arange(32) - 15.5, torch.arange(64) - 31.5, indexing="ij")
    disc = torch.exp(-(x**2 + y**2) / 25).expand(16, 1, -1, -1)
    torch.testing.assert_close(augmentation(rotate=90)(disc)[..., 16:48], disc[..., 16:48], atol=0.03, rtol=0)


def test_a_resized_crop_stays_inside_the_frame():
    ramp = torch.linspace(0, 1, 40).expand(200, 1, 40, 40)
    assert (augmentation(crop=0.3)(ramp).diff(dim=3) >= -1e-6).all()  # A reflected edge would run backwards.


def test_hue_and_saturation_leave_grey_alone(copies):
    grey = copies[:, :1].expand(-1, 3, -1, -1)
    torch.testing.assert_close(augmentation(hue=0.5, saturation=0.9)(grey), grey)


@pytest.mark.parametrize("name", ["mixup", "cutmix"])
def test_mixed_targets_match_the_mixed_pixels(name):
    torch.manual_seed(0)
    targets = torch.arange(8) % 2
    mixed, soft = augmentation(**{name: 2.0}).mix(targets.float().view(8, 1, 1, 1).expand(8, 3, 10, 14), targets, 2)
    torch.testing.assert_close(soft[:, 1], mixed.mean(dim=(1, 2, 3)))
    assert ((soft > 0) & (soft < 1)).all()
    assert (set(mixed.unique().tolist()) == {0, 1}) == (name == "cutmix")
