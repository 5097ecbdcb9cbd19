"""Check a config's section against the annotations of what it configures. Defaults stand only in `conf/`."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import yaml
from annotated_types import Ge, Gt, Le, Lt

from ladle.errors import LadleError, unknown

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")

Section = Mapping[str, Any]
Count = Annotated[int, Gt(0)]
Whole = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Probability = Annotated[float, Ge(0), Le(1)]
Fraction = Annotated[float, Ge(0), Lt(1)]
Share = Annotated[float, Gt(0), Lt(1)]

_PACKAGE = Path(__file__).parent
CONF = (_PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1]) / "conf"  # In a wheel, or in a checkout.


@cache
def defaults(file: str) -> Section:
    """What a file of `conf/` says, such as `optim/adamw`."""
    return yaml.safe_load((CONF / f"{file}.yaml").read_text(encoding="utf-8"))


@cache
def _adapter(annotation: Any) -> "TypeAdapter[Any]":
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))


def check(key: str, value: object, annotation: Any) -> Any:
    from pydantic import ValidationError

    try:
        return _adapter(annotation).validate_python(value, strict=True)
    except ValidationError as error:
        wants = dict.fromkeys(problem["msg"].split("should be ")[-1] for problem in error.errors())
        raise LadleError(f"{key} should be {' or '.join(wants)}, not {value!r}.") from None


def parameters_of(target: Callable[..., object]) -> list[inspect.Parameter]:
    """Return a callable's parameters. A constructor that takes `*args` or `**kwargs` also has those of its base."""
    own = list(inspect.signature(target).parameters.values())
    named = [one for one in own if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    if len(named) == len(own) or not isinstance(target, type):
        return named
    base = next(one for one in target.__mro__ if "__init__" in vars(one)).__mro__[1]
    return list({one.name: one for one in (*parameters_of(base), *named)}.values())


def arguments(target: Callable[..., object], section: str, values: Section) -> dict[str, Any]:
    """Checked values for all the keyword-only parameters of `target`, with defaults where `values` has none."""
    accepted = {one.name: one for one in parameters_of(target) if one.kind is one.KEYWORD_ONLY}
    for key in values:
        if key not in accepted:
            raise unknown("key", f"{section}.{key}", (f"{section}.{name}" for name in accepted))
    return {
        name: check(
            f"{section}.{name}",
            values.get(name, None if p.default is p.empty else p.default),
            object if p.annotation is p.empty else p.annotation,
        )
        for name, p in accepted.items()
    }


def build(target: Callable[..., T], section: str, values: Section | None, *given: object) -> T:
    """Call `target` with `given`, then a config section as its keyword arguments."""
    return target(*given, **arguments(target, section, values or {}))


def choose(options: Mapping[str, T], group: str, values: Section | None, picked_in: str = "train") -> tuple[T, Section]:
    """The option that a section's `name` picks, and the rest of the section on top of that option's defaults.

    Without a name, it is the option that the file `picked_in` has in its list of defaults.
    """
    usual = {key.lstrip("/"): option for key, option in options_in(defaults(picked_in)).items()}
    name = check(f"{group}.name", (values or {}).get("name", usual.get(group)), str)
    if name not in options:
        raise unknown(f"{group}.name", name, options)
    filled = {**defaults(f"{group}/{name}"), **(values or {})}
    return options[name], {key: value for key, value in filled.items() if key != "name"}


def options_in(file: Section) -> dict[str, str]:
    """What a file's list of `defaults` chooses, by keys such as `override /net`."""
    return {
        key: option for entry in file.get("defaults", []) if isinstance(entry, dict) for key, option in entry.items()
    }
