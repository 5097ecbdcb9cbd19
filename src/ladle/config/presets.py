"""A general recipe's presets: which of them suit the data and the overrides."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

from omegaconf import OmegaConf

from ladle.config.overrides import Config, Override
from ladle.errors import LadleError
from ladle.settings import build, options_in

PRETRAINED = ("timm", "hub")
# `optim=lbfgs` has no use for these.
DESCENT_KEYS = ("optim", "schedule", "teacher", "losses", "ramps", "members", "init")
CONDITIONS = ("suits", "by_descent")  # The keys of a preset that are no part of a config.


@dataclass(frozen=True)
class Facts:
    """What presets are picked by."""

    kind: str
    index: object  # So that the data need not be indexed again.

    @classmethod
    def of(cls, data: Config, source: object) -> Self:
        from ladle.data.codecs.registry import kind_of
        from ladle.data.sources import existing
        from ladle.data.sources.settings import SourceSettings

        if source is None and data["path"] is not None:
            source = existing(str(data["path"]))
        settings = build(SourceSettings, "data", {field.name: data[field.name] for field in fields(SourceSettings)})
        index = settings.open(source)
        return cls("vectors" if data["encoder"] else kind_of(index), index)


def net_of(preset: Config) -> str | None:
    return options_in(preset).get("override /net")


def suited(presets: Config, net: str | None, facts: Facts | None) -> list[str]:
    """The presets that suit the data, in the recipe's order, among those for `net` if one was asked for."""
    from_scratch = [name for name in presets if net_of(presets[name]) not in PRETRAINED]
    of_net = [name for name in presets if net_of(presets[name]) == net]
    names = list(presets) if net is None else of_net or from_scratch or list(presets)
    found = [name for name in names if facts is None or facts.kind in presets[name].get("suits", ())]
    if facts and net is None and not found:
        raise LadleError(f"The data is {facts.kind}, which this recipe does not take. `ladle recipes` lists others.")
    return found or names[:1]


def with_preset(recipe: Config, preset: Config, overrides: Sequence[Override]) -> Config:
    values = {key: value for key, value in preset.items() if key not in CONDITIONS}
    asked = {override.key: override.value for override in overrides}
    if net_of(preset) == "hub" and asked.get("net.name") not in (None, preset["net"]["name"]):
        values["data"] = values.get("data", {}) | {"size": None}  # Another encoder has a size of its own.
    recipe = _merged(recipe, values)
    if "by_descent" in preset and asked.get("optim") != "lbfgs" and any(map(_needs_descent, overrides)):
        return _merged(recipe, preset["by_descent"])
    return recipe


def _needs_descent(override: Override) -> bool:
    if override.key == "net.frozen":
        return override.value is not True
    return override.key.startswith(DESCENT_KEYS) and override.key not in ("optim.penalty", "optim.iterations")


def _merged(recipe: Config, preset: Config) -> Config:
    picks = options_in(recipe) | options_in(preset)
    merged = OmegaConf.to_container(OmegaConf.merge(recipe, preset))
    assert isinstance(merged, dict)
    return {str(key): value for key, value in merged.items()} | {"defaults": [{k: v} for k, v in picks.items()]}
