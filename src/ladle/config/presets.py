"""A general recipe's presets: which of them suit the data and the overrides."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import yaml
from omegaconf import OmegaConf

from ladle.config.overrides import Config, Override
from ladle.errors import LadleError, unknown
from ladle.files import read_json
from ladle.settings import build, defaults, options_in

PRETRAINED = ("timm", "hub", "onnx", "projected")
# Overrides that make sense only for training by gradient descent, and those that also depend on the net.
DESCENT_KEYS = ("optim", "schedule", "teacher", "losses", "ramps", "members", "init")
NET_KEYS = (*DESCENT_KEYS, "net", "augment", "data.preprocess", "data.rate", "callbacks.tiles.keys")
OWN_KEYS = ("suits", "at_least", "at_most", "head_start", "by_descent", "on_gpu", "fallback")  # The rest is config.


@dataclass(frozen=True)
class Facts:
    """What presets are picked by."""

    kind: str
    numbers: dict[str, float]  # `items`, `classes`, and what the codec measures of a typical item.
    index: object  # So that the data need not be indexed again.

    @classmethod
    def of(cls, data: Config, source: object) -> Self:
        from ladle.data.codecs.registry import codec_class
        from ladle.data.sources.settings import SourceSettings
        from ladle.files import existing

        if source is None and data["path"] is not None:
            source = existing(str(data["path"]))
        if data["encoder"]:  # Its own columns say how a table is read, so that is left until it is loaded.
            return cls("vectors", {"columns": 0, "items": 0}, source)
        settings = build(SourceSettings, "data", {field.name: data[field.name] for field in fields(SourceSettings)})
        index = settings.open(source, data.get("folds"))
        codec, sample = codec_class(index), index.sample(index.items)
        counts = {"items": len(index) - index.splits.count("test"), "classes": len(index.classes)}
        return cls(codec.kind(typical := codec.typical(sample)), typical | counts, index)

    def allow(self, preset: Config) -> bool:
        least, most = preset.get("at_least", {}), preset.get("at_most", {})
        if unexpected := (least | most).keys() - self.numbers.keys():
            raise unknown("limit of a preset", min(unexpected), self.numbers)
        return all(least.get(key, value) <= value <= most.get(key, value) for key, value in self.numbers.items())


def net_of(preset: Config) -> str | None:
    return options_in(preset).get("override /net")


def suited(presets: Config, net: str | None, facts: Facts | None, overrides: Sequence[Override]) -> list[str]:
    """The presets that suit the data, among those for `net` if one was asked for. The usual one is the first."""
    from_scratch = [name for name in presets if net_of(presets[name]) not in PRETRAINED]
    of_net = [name for name in presets if net_of(presets[name]) == net]
    names = list(presets) if net is None else of_net or from_scratch or list(presets)
    found = [name for name in names if facts is None or facts.kind in presets[name].get("suits", ())]
    if facts and net is None and not found:
        raise LadleError(f"The data is {facts.kind}, which this recipe does not take. `ladle recipes` lists others.")
    asked = _asked(overrides).get("net.name")

    def rank(name: str) -> int:
        """First the one for the hub's encoder that was asked for, then those whose limits hold."""
        if net_of(presets[name]) == "hub" and presets[name]["net"]["name"] == asked:
            return 0
        return 1 if facts is None or facts.allow(presets[name]) else 2

    return sorted(found, key=rank) or names[:1]


def contenders(presets: Config, listed: Sequence[str], facts: Facts) -> list[str]:
    """Those of a recipe's candidates that are worth a trial. Nets from scratch cannot be told apart, so one will do."""
    for name in listed:
        if name not in presets:
            raise unknown("preset", name, presets)
    names = [name for name in listed if facts.allow(presets[name])]
    from_scratch = [name for name in names if net_of(presets[name]) not in PRETRAINED]
    return [name for name in names if name not in from_scratch[1:]]


def net_specific(overrides: Sequence[Override]) -> list[str]:
    return [override.key for override in overrides if override.key.startswith(NET_KEYS)]


def inherited_encoder(overrides: Sequence[Override]) -> Override | None:
    """A recipe may have picked a hub's encoder for an earlier run. Its weights fit no other net, and as a teacher of
    text or sound it reads only its own tokens or spectrograms. So the run that builds on it gets the same `net.name`.
    """
    asked = _asked(overrides)
    of_net = {key.removeprefix("net.") for key in asked if key.startswith("net.")}
    if "name" in of_net or of_net - defaults("net/hub").keys() - {"embedding_size"}:
        return None
    for key in ("init.path", "teacher.path"):
        card = _model_json(folder := Path(str(asked[key])).expanduser()) if asked.get(key) else {}
        if card.get("net", {}).get("source") == "hub" and (key == "init.path" or "variant" in card["spec"]):
            run = next(filter(Path.exists, (folder / "config.yaml", folder.parent / "config.yaml")), None)
            return Override("net.name", (yaml.safe_load(run.read_bytes()) if run else card)["net"]["name"])  # It may be a path.
    return None


def inherited_net(presets: Config, overrides: Sequence[Override]) -> str | None:
    """The net of `init.path`, if it is a plain one whose weights would not fit the net that the data gets by itself."""
    path = _asked(overrides).get("init.path")
    name = _model_json(Path(str(path)).expanduser()).get("net", {}).get("name") if path else None
    return name if name in ("mlp", "conv") and name in map(net_of, presets.values()) else None


def _model_json(folder: Path) -> Config:
    files = (folder / "model.json", folder / "model" / "model.json")
    return next((read_json(file) for file in files if file.is_file()), {})


def with_preset(recipe: Config, preset: Config, overrides: Sequence[Override], gpus: int) -> Config:
    values, asked = {key: value for key, value in preset.items() if key not in OWN_KEYS}, _asked(overrides)
    gpus = gpus if "on_gpu" in preset else 0
    if gpus:
        values = _merged(values, preset["on_gpu"])
    if net_of(preset) == "hub" and asked.get("net.name") not in (None, values["net"]["name"]):
        values["data"] = values.get("data", {}) | {"size": None}  # Another encoder has a size of its own.
    recipe = _merged(recipe, values)
    if "by_descent" in preset and asked.get("optim") != "lbfgs" and any(map(_needs_descent, overrides)):
        recipe = _merged(recipe, preset["by_descent"])
    sizes: Config = {"trainer": {"sized_for": gpus}}
    if gpus:
        sizes["data"] = {"batch_size": gpus * {**defaults("data/files"), **recipe.get("data", {})}["batch_size"]}
    return _merged(recipe, sizes)


def _asked(overrides: Sequence[Override]) -> Config:
    return {override.key: override.value for override in overrides}


def _needs_descent(override: Override) -> bool:
    if override.key == "net.frozen":
        return override.value is not True
    return override.key.startswith(DESCENT_KEYS) and override.key not in ("optim.penalty", "optim.iterations")


def _merged(recipe: Config, preset: Config) -> Config:
    picks = options_in(recipe) | options_in(preset)
    merged = OmegaConf.to_container(OmegaConf.merge(recipe, preset))
    assert isinstance(merged, dict)
    return {str(key): value for key, value in merged.items()} | {"defaults": [{k: v} for k, v in picks.items()]}
