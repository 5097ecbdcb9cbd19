"""The config of `recipe=lightning`, where the user's LightningModule has its own net, data and optimizers."""

import re
from typing import Literal

from ladle.config.overrides import Config
from ladle.errors import LadleError
from ladle.settings import check, options_in
from ladle.user_code import TARGET

TASK = "lightning"
GROUPS = ("trainer", "callbacks", "logger")  # Only of these groups can an option be chosen.
SECTIONS = ("recipe", "seed", "run", "task", "model", "data", *GROUPS)
UNUSED = {
    "trainer": ("min_steps", "val_every", "compile", "sized_for"),
    "callbacks": ("scalars", "histograms", "gradient_norms", "tiles"),
}
LOWER_IS_BETTER = "loss err error mse rmse mae nll perplexity ppl fid kid wer cer"
HIGHER_IS_BETTER = "acc accuracy f1 auc auroc ap map iou miou dice precision recall r2 psnr ssim bleu reward"


def is_own_module(config: Config) -> bool:
    """Say whether a config or a recipe trains the user's own LightningModule."""
    return TASK in (options_in(config).get("override /task"), config.get("task", {}).get("name"))


def reduced(config: Config, recipe: Config) -> Config:
    """Return a config without the parts that only Ladle's own tasks have, and refuse a recipe that sets any."""
    unused = [key for key in recipe if key not in (*SECTIONS, "defaults", "hydra")]
    unused += [f"{section}.{key}" for section, keys in UNUSED.items() for key in keys if key in recipe.get(section, {})]
    if unused:
        raise LadleError(f"The recipe sets {unused[0]}, which has no effect on a LightningModule of your own.")
    kept = {
        section: {key: value for key, value in config[section].items() if key not in keys}
        for section, keys in UNUSED.items()
    }
    return {key: config[key] for key in SECTIONS} | kept | {"data": {TARGET: None, **recipe.get("data", {})}}


def monitor_of(task: Config) -> tuple[str, int]:
    """Return the monitored score's name, which is empty for the validation loss, and 1 if higher is better, or -1."""
    name = check("task.monitor", task["monitor"], str)
    if (mode := check("task.mode", task["mode"], Literal["auto", "min", "max"])) == "auto":
        words = set(re.findall("[a-z]+[12]?", "loss" if name == "auto" else name.lower()))
        is_lower, is_higher = (bool(words & set(known.split())) for known in (LOWER_IS_BETTER, HIGHER_IS_BETTER))
        if not (is_lower or is_higher):
            raise LadleError(f"The name {name} does not say which way is better. Add task.mode=min or task.mode=max.")
        mode = "min" if is_lower else "max"
    return "" if name == "auto" else name, 1 if mode == "max" else -1
