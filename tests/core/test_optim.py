import copy

import pytest
import torch
from torch import nn

from ladle.core.optim import read_optim
from ladle.core.optim.muon import orthogonalize
from ladle.core.optim.schedule import read_schedule
from ladle.errors import LadleError
from ladle.interval import Interval


def test_muon_follows_torch_on_flattened_kernels_and_adamw_on_the_rest():
    torch.manual_seed(0)
    conv = nn.Conv2d(4, 8, 3).to(memory_format=torch.channels_last)
    start = copy.deepcopy(conv)
    matrix, bias = nn.Parameter(conv.weight.detach().flatten(1).clone()), nn.Parameter(conv.bias.detach().clone())
    optimizers = [
        read_optim({"name": "muon", "lr": 0.01, "weight_decay": 0.1}).create(conv),
        torch.optim.Muon([matrix], 0.01, weight_decay=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([bias], 0.01, weight_decay=0),
    ]
    for _ in range(5):
        conv.weight.grad, conv.bias.grad = torch.randn_like(conv.weight), torch.randn_like(conv.bias)
        matrix.grad, bias.grad = conv.weight.grad.flatten(1).clone(), conv.bias.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(conv.bias, bias)
    moved = (matrix - start.weight.flatten(1)).norm()
    assert (conv.weight.flatten(1) - matrix).norm() < 0.05 * moved  # torch's iteration runs in bfloat16.


def test_a_checkpoint_does_not_overwrite_new_settings():
    net = nn.Linear(3, 3)
    old, new = (read_optim({"name": "sgd", "momentum": momentum}).create(net) for momentum in (0.9, 0.5))
    net(torch.ones(3)).sum().backward()
    old.step()
    new.load_state_dict(old.state_dict())
    assert new.param_groups[0]["momentum"] == 0.5
    assert torch.allclose(new.state[net.weight]["momentum_buffer"], torch.ones(3, 3), atol=0.001)


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ({"name": "linear", "warmup": 0.0}, [1, 0.75, 0.5, 0.25]),
        ({"name": "linear", "warmup": 0.5, "final": 0.5}, [1 / 3, 2 / 3, 1, 0.75]),
        ({"name": "cosine", "warmup": 0.0}, [1, 0.853553, 0.5, 0.146447]),
        ({"name": "step", "warmup": 0.0, "drops": 1}, [1, 1, 0.1, 0.1]),
        ({"name": "constant", "warmup": 0.25}, [0.5, 1, 1, 1]),
    ],
)
def test_schedules(section, expected):
    assert [read_schedule(section)(step, 4) for step in range(4)] == pytest.approx(expected, abs=1e-6)


def test_intervals():
    assert [Interval.parse("every", text).steps(10) for text in ("3steps", "1 epoch", "2 epochs")] == [3, 10, 20]
    half = Interval.parse("every", "0.5 minutes", clock=True)
    assert [half.due(1, 10, seconds) for seconds in (29, 31)] == [False, True]
    for text in ("5", "0 steps", "1.5 epochs", "2 minutes"):
        with pytest.raises(LadleError, match="every should be an interval"):
            Interval.parse("every", text)


def test_matrices_that_are_orthogonalized_together_come_out_as_alone():
    torch.manual_seed(0)
    matrices = [torch.randn(shape) * 10.0**-place for place, shape in enumerate([(8, 40), (24, 8), (8, 9), (5, 30)])]
    for together, matrix in zip(orthogonalize(matrices), matrices, strict=True):
        torch.testing.assert_close(together, orthogonalize([matrix])[0], atol=1e-3, rtol=0)
        assert 0.6 < torch.linalg.svdvals(together).min() < torch.linalg.svdvals(together).max() < 1.25
