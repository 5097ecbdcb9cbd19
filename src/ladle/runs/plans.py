"""A plan trains several members on the same batches. Each is a fit of its own, and batches follow from the step."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

from omegaconf import OmegaConf

from ladle.config.overrides import Config, picks_another
from ladle.core.data import TaskData
from ladle.errors import LadleError, unknown
from ladle.learners import Learner
from ladle.learners.head import HeadLearner
from ladle.settings import Positive, Whole, check

if TYPE_CHECKING:
    from ladle.learners.lightning import LightningLearner

MEMBERS_OWN = ("net", "optim", "schedule", "loss", "objective", "task", "losses", "metrics", "ramps", "init", "teacher")
ABOUT_A_MEMBER = ("start_epoch", "share")


def align(learners: Sequence[Learner[TaskData]]) -> None:
    """Give a plan's members one score to be ranked by, and one stream of batches."""
    if not all(one.takes_steps or isinstance(one, HeadLearner) for one in learners):
        raise LadleError(
            "A plan's members train by gradient descent, or are solved heads or trees. The anomaly task and data that "
            "is too small to train on have none of these. Sweep over the settings with -m."
        )
    if not (members := cast("Sequence[LightningLearner[TaskData]]", [one for one in learners if one.takes_steps])):
        return
    if all(one.first_step for one in learners):
        raise LadleError("One of the members has to have start_epoch 0.")
    # Members may train on different losses, which cannot be compared. Then the task's first score ranks them.
    first = members[0]
    is_agreed = first.module.asked_monitor != "auto" or all(one.monitor == first.monitor != "loss" for one in members)
    monitor = first.monitor if is_agreed else next(iter(first.monitors))
    stream = max((member.stream for member in members), key=lambda one: one.unit)
    for learner in learners:
        learner.monitor = monitor
    for member in members:
        vars(member.module).update(main_stream=stream, takes_features=False)  # The data holds one net's features.


def shares_in(config: Config) -> dict[str, float]:
    """Return each member's share of the outputs, if the plan is a blend. The shares add up to 1."""
    members = check("members", config["members"], dict[str, Config])
    if not any("share" in member for member in members.values()):
        return {}
    shares = {name: check(f"members.{name}.share", member.get("share"), Positive) for name, member in members.items()}
    return {name: share / sum(shares.values()) for name, share in shares.items()}


def member_configs(config: Config) -> Iterator[tuple[str, Config, int]]:
    """Yield each member's name, config and first epoch.

    A member's section overrides the run's, or replaces it if it names another option.
    """
    for name, member in check("members", config["members"], dict[str, Config]).items():
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
            raise LadleError(f"The member '{name}' needs a name of letters, digits, _ and -, which its folder gets.")
        own, start_epoch = dict(config), check(f"members.{name}.start_epoch", member.get("start_epoch", 0), Whole)
        for key, section in ((key, section) for key, section in member.items() if key not in ABOUT_A_MEMBER):
            if key not in MEMBERS_OWN or key not in config:
                raise unknown(
                    f"section of members.{name}", key, [*ABOUT_A_MEMBER, *filter(config.__contains__, MEMBERS_OWN)]
                )
            section = check(f"members.{name}.{key}", section, Config)
            if shared := {"task": {"name", "monitor"}, "teacher": {"path"}}.get(key, set()) & section.keys():
                raise LadleError(f"All members share {key}.{shared.pop()}. Set it for the run.")
            is_other = picks_another(section, config[key])
            own[key] = section if is_other else OmegaConf.to_container(OmegaConf.merge(config[key], section))
        yield name, own, start_epoch
