"""Under a plain Trainer, a section's missing keys get the same values as from `conf/`."""

import pytest
import yaml

from ladle.config.recipes import CONF
from ladle.core.optim import OPTIMIZERS
from ladle.core.optim.schedule import SCHEDULES
from ladle.nets.encoders import BUILT_IN
from ladle.nets.halves import ConvHalves
from ladle.settings import arguments
from ladle.tasks.gan.objectives import OBJECTIVES
from ladle.tasks.metric.losses import LOSSES

NETS = {**BUILT_IN, "conv": ConvHalves}
GROUPS = {"optim": OPTIMIZERS, "schedule": SCHEDULES, "objective": OBJECTIVES, "loss": LOSSES, "net": NETS}


@pytest.mark.parametrize(("group", "name"), [(group, name) for group, options in GROUPS.items() for name in options])
def test_the_code_has_the_defaults_of_the_config(group, name):
    stated = yaml.safe_load((CONF / group / f"{name}.yaml").read_text())
    assert arguments(GROUPS[group][name], group, {}) == {k: v for k, v in stated.items() if k not in ("name", "mirror")}
