"""Read a general recipe's candidates from `conf/candidate`, and pick those that suit the data and the overrides."""

import contextlib
import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, cast

from ladle import migrations
from ladle.config.changes import with_absolute_paths
from ladle.config.effects import is_among, needs_descent, skips_selection
from ladle.config.gpus import gpus_to_size_for
from ladle.config.hydra_api import Places
from ladle.config.overrides import Config, LacksKey, Override
from ladle.config.recipes import groups
from ladle.config.request import Request, read_config_file, with_hydra
from ladle.console import log
from ladle.errors import LadleError
from ladle.settings import CONF, build, defaults, options_in

PRETRAINED = ("timm", "hub", "onnx", "projected", "joint")
FIXED = ("linear", "trees", "rocket")
FOR_ONE_INPUT = ("net.*", "teacher.*", "members*", "augment*", "data.detector", "data.preprocess*", "data.classes")
OF_JOINT = ("net.image.*", "net.text.*", "net.sound.*")


class Profile(NamedTuple):
    """A profile describes the data, for candidates to be matched against."""

    kind: str  # The kind is a word such as photos, small images or texts.
    numbers: Mapping[
        str, float
    ]  # These are `items`, `classes`, `budget` in seconds, and what the codec measures of a typical item.


@dataclass(frozen=True)
class Candidate:
    name: str
    config: Config
    is_spare: bool = False  # It is used only if none before it can be had.
    is_baseline: bool = False
    trial_items: Sequence[int] = (600, 2400)  # These are the sizes of the first and of the last sample.
    fine_tuned: Config | None = None  # This is the config of a plan that also fine-tunes it.


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The section `candidate` of a candidate's file, which says when it is used and how it is adapted."""

    suits: list[str] | None = None  # The kinds of data.
    at_least: dict[str, float] | None = None  # These two are limits on the numbers of a `Profile`.
    at_most: dict[str, float] | None = None
    in_trial: bool = True  # Whether net=auto may pick it.
    by_name: bool = True  # Whether naming its net may pick it.
    spare: bool = False  # Whether it is only for when no other can be had.
    baseline: bool = False  # Whether it stands for the task's baseline.
    trial_items: Sequence[int] = Candidate.trial_items  # Those of the first candidate count.
    fine_tuned: Config | None = None  # This is added to the winner's config, if a budget leaves time for it.
    fallback: str | None = None
    on_gpu: Config | None = None
    by_descent: Config | None = None

    def suit(self, data: Profile) -> bool:
        return data.kind in (self.suits or ())

    def allow(self, data: Profile) -> bool:
        enough = all(data.numbers.get(key, 0) >= least for key, least in (self.at_least or {}).items())
        return enough and all(data.numbers.get(key, 0) <= most for key, most in (self.at_most or {}).items())


class File(NamedTuple):
    name: str
    values: Config
    terms: Terms

    @property
    def net(self) -> str | None:
        return options_in(self.values).get("override /net")


def nets_among(request: Request) -> dict[str, str | None]:
    """Return the option of `net` that each of the recipe's candidates has."""
    return {name: _read(name, added, request.places).net for name, added in request.candidates.items()}


def takes_several(request: Request) -> bool:
    """Say whether a table's rows may be several inputs: the recipe has `net=joint`, and no override rules it out."""
    joint = [name for name, net in nets_among(request).items() if net == "joint"]
    typed = {one.key: one.value for one in request.typed}
    if path := typed.get("init.path"):
        return bool(joint) and _net_of_model(Path(str(path)).expanduser()).get("name") == "joint"
    is_single = any(is_among(key, FOR_ONE_INPUT) and not is_among(key, OF_JOINT) for key in typed)
    is_free = request.choices.get("net", "joint") == "joint" and request.pinned in (None, *joint)
    return bool(joint) and is_free and not is_single


def candidates_of(request: Request, data: Profile) -> list[Candidate]:
    """Return the candidates to select among, and any spare ones.

    An override of how a net is built or trained leaves only the first, with the others as spares.
    """
    files = [_read(name, added, request.places) for name, added in request.candidates.items()]
    request = _with_net_named(request, {file.net for file in files}, data)
    found = _shortlist(request, files, data)
    spare = [file for file in files if file.name == found[0].terms.fallback]
    gpus = gpus_to_size_for(request.config)
    try:
        first = _candidate(request, found[0], gpus)
    except LacksKey as error:
        suited = [file for file in files if file.terms.suit(data)]
        takers = {one.name for one in _spares(request, [file for file in suited if file.terms.by_name], gpus)}
        if not (nets := dict.fromkeys(f"net={file.net}" for file in suited if file.name in takers)):
            raise
        raise LadleError(
            f"{found[0].name}, the pick for {data.kind}, has no {error.key}. Add {' or '.join(nets)}."
        ) from error
    pins = [one.key for one in request.typed if skips_selection(one)]
    if "net" not in request.choices and (pins or len(found) == 1 or spare):
        log.info(
            f"The data is {data.kind}{f' and {pins[0]} is set' if pins else ''}, so the recipe picks {first.name}."
        )
    if pins or spare or len(found) == 1:
        return [replace(first, fine_tuned=None), *_spares(request, spare or found[1:], gpus)]
    rivals = [file for file in found[1:] if file.terms.allow(data) and not file.terms.spare]
    others = [file for file in found[1:] if file not in rivals]
    return [first, *(_candidate(request, file, gpus) for file in rivals), *_spares(request, others, gpus)]


def _candidate(request: Request, file: File, gpus: int) -> Candidate:
    terms, fine_tuned = file.terms, None
    if terms.fine_tuned and request.config["run"]["budget"]:
        fine_tuned = _config_of(request, file._replace(values=_merged(file.values, terms.fine_tuned)), gpus)
    return Candidate(file.name, _config_of(request, file, gpus), False, terms.baseline, terms.trial_items, fine_tuned)


def _spares(request: Request, files: list[File], gpus: int) -> Iterator[Candidate]:
    for file in (file for file in files if not file.terms.baseline):
        with contextlib.suppress(LadleError):  # It may lack a key that is overridden.
            yield Candidate(file.name, _config_of(request, file, gpus), is_spare=True)


def _read(name: str, added: Config, places: Places) -> File:
    values = _merged(_with_includes(name, places), added)
    return File(name, values, build(Terms, "candidate", values.pop("candidate", {})))


def _with_includes(name: str, places: Places) -> Config:
    """Return a candidate's file over those that its `defaults` name. One that the recipe spells out has no file."""
    folders = [CONF, *(Path(place.removeprefix("file://")) for place in places)]
    file = next(filter(Path.is_file, (folder / "candidate" / f"{name}.yaml" for folder in folders)), None)
    own, whole = _content(file.absolute(), file.stat().st_mtime_ns) if file else {}, Config()
    for entry in (entry for entry in own.get("defaults", []) if isinstance(entry, str) and entry != "_self_"):
        whole = _merged(whole, _with_includes(Path(name).with_name(entry).as_posix(), places))
    return _merged(whole, own)


@cache
def _content(file: Path, changed_at: int) -> Config:
    """Read a file only once for each time that it has changed, since many candidates include the same."""
    return read_config_file(file)


def _shortlist(request: Request, files: list[File], data: Profile) -> list[File]:
    if request.pinned:
        return [file for file in files if file.name == request.pinned]
    from_scratch = [file for file in files if file.net not in (*PRETRAINED, *FIXED)]
    if net := _chosen_net(request):
        name = next((one.value for one in reversed(request.values) if one.key == "net.name"), None)
        usable = [file for file in files if file.net == net and file.terms.by_name] or from_scratch or files

        def merit(file: File) -> tuple[bool, ...]:
            is_named = name is not None and file.values.get("net", {}).get("name") == name
            return file.terms.suit(data), is_named, file.terms.allow(data)

        return [max(usable, key=merit)]
    if not (suited := [file for file in files if file.terms.in_trial and file.terms.suit(data)]):
        raise LadleError(f"The data is {data.kind}, which this recipe does not take. `ladle recipes` lists others.")
    # A net from scratch that needs a budget to be tried is still of use as a spare.
    unhurried = data._replace(numbers={**data.numbers, "budget": math.inf})
    allowed = [file for file in suited if file.terms.allow(unhurried if file in from_scratch else data)]
    if all(file.terms.baseline for file in allowed) and suited[0] not in allowed:
        allowed.insert(0, suited[0])
    # The nets from scratch are one kind in several sizes, of which the first that is allowed suits the data best.
    others = [file.name for file in allowed if file in from_scratch][1:]
    return [file for file in allowed if file.name not in others]


def _chosen_net(request: Request) -> str | None:
    """Return the option of `net` that is chosen. A user's own file counts as the shipped one that it builds on."""
    if (option := request.choices.get("net")) is None or option in groups()["net"]:
        return option
    return _option_of(with_hydra({}, {"net": option}, request.places)["net"])


def _option_of(net: Config) -> str:
    return net.get("source") or (net["name"] if net.get("name") in groups()["net"] else "timm")


def _with_net_named(request: Request, nets: set[str | None], data: Profile) -> Request:
    """Choose the net that `net.name` or `net.path` names, or else that of the model which this run builds on.

    First weights fit no other net, and a teacher of text or sound reads only its own tokens or spectrograms.
    """
    typed = {one.key: one.value for one in request.values}
    if "net" in request.choices or request.pinned:
        return request
    if name := str(typed.get("net.name") or ""):  # timm's names have no slash, unless after a prefix such as `hf-hub:`.
        return replace(request, choices=request.choices | {"net": "hub" if "/" in name and ":" not in name else "timm"})
    if "net.path" in typed:
        return replace(request, choices=request.choices | {"net": "onnx"})
    path = typed.get("init.path") or (data.kind in ("texts", "sounds") and typed.get("teacher.path"))
    if not path or not (net := _net_of_model(Path(str(path)).expanduser())) or (option := _option_of(net)) not in nets:
        return request
    named = [Override("net.name", net["name"])] if option in ("hub", "timm") else []
    named += [Override("net.pooling", "tokens")] * (net.get("pooling") == "tokens")
    return replace(request, choices=request.choices | {"net": option}, values=[*named, *request.values])


def _net_of_model(path: Path) -> Config:
    """Return the `net` section of a run or a model. Only a run knows the folder that an encoder came from."""
    run = next((one for one in (path, *path.parents[:2]) if (one / "run.json").is_file()), None)
    if run and not (config := migrations.read_config(run))["members"]:
        return config["net"]
    folder = next((one for one in (path, path / "model") if (one / "model.json").is_file()), None)
    return migrations.read(folder, "model")["net"] if folder else {}


def _config_of(request: Request, file: File, gpus: int) -> Config:
    """Compose the recipe with a candidate, sized for so many GPUs."""
    values, terms, typed = file.values, file.terms, {one.key: one.value for one in request.typed}
    gpus = gpus if terms.on_gpu else 0
    if terms.on_gpu and gpus:
        values = _merged(values, terms.on_gpu)
    if file.net == "hub" and typed.keys() & {"net.name", "init.path"}:  # Only the recipe's own is known to bear 8 bits.
        values = _merged(values, {"net": {"int8": False}})
    if file.net == "hub" and typed.get("net.name") not in (None, values["net"]["name"]):
        values = _merged(values, {"data": {"size": None}})  # Another encoder has a size of its own.
    by_descent = any(needs_descent(one) or one.key in ("init.path", "trainer.fast_dev_run") for one in request.typed)
    by_descent = by_descent or "module" in request.recipe.get("task", {})  # Only then does its step run.
    if terms.by_descent and by_descent and typed.get("optim") != "lbfgs":
        values = _merged(values, terms.by_descent)
    recipe = _merged(_merged(request.recipe, values), {"trainer": {"sized_for": gpus}})
    if gpus:
        batch_size = {**defaults("data/files"), **recipe.get("data", {})}["batch_size"]
        recipe = _merged(recipe, {"data": {"batch_size": gpus * batch_size}})
    return with_absolute_paths(request.compose(recipe))


def _merged(below: Config, above: Config) -> Config:
    def merged(under: object, over: object) -> object:
        if not (isinstance(under, dict) and isinstance(over, dict)):
            return over
        return under | {key: merged(under.get(key), value) for key, value in over.items()}

    options = options_in(below) | options_in(above)
    return copy.deepcopy(cast(Config, merged(below, above))) | {"defaults": [{k: v} for k, v in options.items()]}
