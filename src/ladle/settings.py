"""Check a section of a config against the annotations of the function or class that it configures."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

from annotated_types import Ge, Gt, Le, Lt

from ladle.errors import LadleError, unknown

T = TypeVar("T")

Section = Mapping[str, Any]
Count = Annotated[int, Gt(0)]
Whole = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Probability = Annotated[float, Ge(0), Le(1)]
Fraction = Annotated[float, Ge(0), Lt(1)]
Share = Annotated[float, Gt(0), Lt(1)]


def check(key: str, value: Any, annotation: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    adapter = TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))
    try:
        return adapter.validate_python(value, strict=True)
    except ValidationError as error:
        wants = dict.fromkeys(problem["msg"].split("should be ")[-1] for problem in error.errors())
        raise LadleError(f"{key} should be {' or '.join(wants)}, not {value!r}.") from None


def arguments(target: Callable[..., Any], section: str, values: Section) -> dict[str, Any]:
    """Checked values for all the keyword-only parameters of `target`, with defaults where `values` has none."""
    parameters = inspect.signature(target).parameters
    accepted = {name: p for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}
    for key in values:
        if key not in accepted:
            raise unknown("key", f"{section}.{key}", (f"{section}.{name}" for name in accepted))
    return {
        name: check(f"{section}.{name}", values.get(name, None if p.default is p.empty else p.default), p.annotation)
        for name, p in accepted.items()
    }


def build(target: Callable[..., T], section: str, values: Section | None, *given: Any) -> T:
    """Call `target` with `given`, then a config section as its keyword arguments."""
    return target(*given, **arguments(target, section, values or {}))


def choose(options: Mapping[str, T], section: str, values: Section) -> tuple[T, dict[str, Any]]:
    """The option that a section's `name` picks, and the rest of the section."""
    rest = dict(values)
    name = check(f"{section}.name", rest.pop("name", None), str)
    if name not in options:
        raise unknown(f"{section}.name", name, options)
    return options[name], rest
