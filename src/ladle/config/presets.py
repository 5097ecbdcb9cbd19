"""A general recipe's presets, of which the data picks one."""

from dataclasses import fields
from typing import Any

from ladle.config.overrides import Config
from ladle.console import log
from ladle.errors import LadleError
from ladle.settings import build, options_in


def pick_preset(presets: Config, net: str | None, data: Config | None, source: Any) -> tuple[Config, object]:
    """The first preset that suits the data, among those for `net` if one was asked for, and the data once indexed."""
    nets = {name: options_in(preset).get("override /net") for name, preset in presets.items()}
    from_scratch = [name for name in presets if nets[name] != "timm"]
    candidates = list(presets) if net is None else [name for name in presets if nets[name] == net] or from_scratch
    chosen = (candidates or list(presets))[0]
    if data is not None:
        kind, source = _kind(data, source)
        suited = [name for name in candidates if kind in presets[name].get("suits", ())]
        if net is None and not suited:
            raise LadleError(f"The data is {kind}, which this recipe does not take. `ladle recipes` lists the others.")
        chosen = (suited or [chosen])[0]
        if net is None:
            log.info(f"The data is {kind}, so the recipe picks net={nets[chosen]}.")
    return {key: value for key, value in presets[chosen].items() if key != "suits"}, source


def _kind(data: Config, source: Any) -> tuple[str, object]:
    from ladle.data.codecs.registry import kind_of
    from ladle.data.sources import existing
    from ladle.data.sources.settings import SourceSettings

    if source is None and data["path"] is not None:
        source = existing(str(data["path"]))
    index = build(SourceSettings, "data", {field.name: data[field.name] for field in fields(SourceSettings)}).open(
        source
    )
    return "vectors" if data["encoder"] else kind_of(index), index
