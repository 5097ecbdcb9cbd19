"""Tell which overrides say how a net is built or trained, and which of them only gradient descent can use."""

from collections.abc import Sequence
from fnmatch import fnmatch

from ladle import user_code
from ladle.config.overrides import LIGHTNING_KEYS, Config, Override
from ladle.errors import LadleError

# Neither the solved linear head nor the anomaly task's memory has a use for these.
NEED_DESCENT = (
    *("optim", "optim.*", "schedule", "schedule.*", "teacher.*", "losses*", "ramps*", "members*", "task.module*"),
    *(
        "data.cache_features",
        "trainer.max_epochs",
        "trainer.max_time",
        "trainer.min_*",
        "trainer.val_every",
        "trainer.compile",
    ),
    *(f"trainer.{key}" for key in LIGHTNING_KEYS),
    *("callbacks.early_stopping*", "callbacks.*.keys", "callbacks.*_target_"),
)
# These also serve a learner that takes no steps.
FOR_ANY_LEARNER = (
    *("optim.penalty", "optim.iterations", "trainer.limit_val_batches", "trainer.limit_test_batches"),
    *("trainer.num_nodes", "trainer.fast_dev_run", "trainer.overfit_batches"),
)
# The solved head has no use for these either, but the anomaly task's memory has.
NEED_BATCHES = ("augment", "augment.*", "data.batch_size", "trainer.max_steps")
ABOUT_THE_NET = ("net", "net.*", "optim*", "init.*", "loss", "loss.*", "objective*", "data.preprocess*", "data.rate")
WATCHERS = ("callbacks.*", "trainer.precision")  # They hold for whichever candidate trains by gradient descent.
WHY_NO_STEPS = {
    "lbfgs": ("optim=lbfgs solves the head", "Use optim=adamw in a new run, or drop it."),
    "trees": ("net=trees grows trees", "Their settings are net.rate, net.rounds and the like. Or use net=tabm."),
    "none": ("this task trains no weights", "Drop it."),
}


def is_among(key: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(key, pattern) for pattern in patterns)


def needs_descent(override: Override, has_batches: bool = False) -> bool:
    """Say whether an override would have no effect on a solved head, or on a learner that `has_batches`."""
    key, value = override.key, override.value
    if (key, value) in (("optim", "lbfgs"), ("optim", "none"), ("augment", "none")) or override.sign == "~":
        return False
    if key == "net.frozen":
        return value is not True
    if key.startswith("callbacks.") and any(user_code.targets(value)):
        return True
    return is_among(key, (*NEED_DESCENT, *(() if has_batches else NEED_BATCHES))) and not is_among(key, FOR_ANY_LEARNER)


def skips_selection(override: Override) -> bool:
    return needs_descent(override) or is_among(override.key, (*ABOUT_THE_NET, "trainer.fast_dev_run"))


def refuse_idle_keys(config: Config, overrides: Sequence[Override], has_candidates: bool = False) -> None:
    """Refuse the overrides that would have no effect, because the run takes no gradient step."""
    has_trees = config.get("net", {}).get("name") == "trees"
    if (optim := "trees" if has_trees else config.get("optim", {}).get("name")) not in WHY_NO_STEPS:
        return
    for one in overrides:
        is_watcher = is_among(one.key, WATCHERS) and one.sign != "~" and one.value is not None
        saves_memory = optim == "none" and one.key == "callbacks.checkpoint.every"
        may_apply = saves_memory or (has_candidates and optim != "none")
        is_for_solver = has_trees and one.key.startswith("optim") and one.value != "none"
        if needs_descent(one, has_batches=optim == "none") or is_for_solver or (is_watcher and not may_apply):
            why, cure = WHY_NO_STEPS[optim]
            raise LadleError(f"{one.key} would have no effect, since {why} and takes no gradient step. {cure}")


def with_uncached_features(config: Config, overrides: Sequence[Override]) -> Config:
    """Turn off the feature cache if the overrides ask for augmentation, which has to pass through the encoder."""
    asks = any(one.key.split(".")[0] == "augment" and needs_descent(one) for one in overrides)
    return config | {"data": config["data"] | {"cache_features": False}} if asks else config
