"""The user's own code, which a config names with `_target_`. In a saved file it runs only if it is trusted."""

import copy
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Collection, Mapping
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from ladle import code_files
from ladle.code_files import IN_A_FILE, TARGET, targets
from ladle.errors import LadleError, listed
from ladle.settings import Section

SPECIAL = (TARGET, "_args_", "_partial_", "_recursive_", "_convert_")  # Those of Hydra's `instantiate`.
_registered: dict[str, object] = {}  # Objects that cannot be imported, by names with an @ in them.


def require_trust(config: object, trusted: bool | Collection[str], where: object) -> None:
    """`trusted` is everything, nothing, or some names."""
    known = {identity(name) for name in trusted} if isinstance(trusted, Collection) else set()
    if trusted is not True and (found := sorted({name for name in targets(config) if identity(name) not in known})):
        raise LadleError(
            f"{where} names code from outside Ladle ({listed(found, 3)}), which could do anything. "
            "If you trust it, add --trust-code, or in Python trust_code=True."
        )


def named(value: object) -> Any:
    """A value for a config, with a `_target_` section in place of each object, class or function."""
    if isinstance(value, Mapping):
        return {
            key: _name(one) if str(key).endswith(TARGET) and not isinstance(one, str | None) else named(one)
            for key, one in value.items()
        }
    if isinstance(value, list | tuple):
        return [named(part) for part in value]
    return value if isinstance(value, str | int | float | None) else {TARGET: _name(value)}


def _name(thing: Any) -> str:
    kind = thing if inspect.isclass(thing) or inspect.isroutine(thing) else type(thing)
    module, own = getattr(kind, "__module__", None), kind.__name__
    name = f"{module}.{own}" if kind is thing else f"{module}.{own}()"  # An instance must not pass for its class.
    if module != "__main__" and getattr(sys.modules.get(module or ""), own, None) is thing:
        return name
    known = next((key for key, other in _registered.items() if other is thing), None)
    key = known or f"{name}@{sum(key.startswith(f'{name}@') for key in _registered) + 1}"
    _registered[key] = thing
    return key


def identity(name: object) -> object:
    """Return what tells a target from others. A file may have been copied, and a notebook's object made again."""
    if not isinstance(name, str):
        return name
    return Path(name).name if IN_A_FILE.fullmatch(name) else re.sub(r"@\d+$", "@", name)


def objects_in(config: object) -> dict[str, object]:
    """Return the objects from Python that a config names."""
    return {name: _registered[name] for name in targets(config) if name in _registered}


def register(objects: Mapping[str, object]) -> None:
    """Make another process's objects known under their names."""
    _registered.update(objects)


def is_registered(name: str) -> bool:
    return "@" in name and not IN_A_FILE.fullmatch(name)


def resolve(name: str, key: str) -> Any:
    """Return what a target names. The working directory is searched last, so that it cannot shadow a library."""
    if name in _registered:
        return _registered[name]
    if found := IN_A_FILE.fullmatch(name):
        module = code_files.load(Path(found[1])).module
        try:
            return attrgetter(found[2])(module)
        except AttributeError:
            raise LadleError(f"{key} names {found[2]}, which {found[1]} does not define.") from None
    sys.path.append(here := str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name.partition("@")[0])
    except (ImportError, AttributeError, ValueError) as error:
        if is_registered(name):
            raise LadleError(
                f"{key} was an object in Python ({name}). Repeat the call to ladle.train with run.resume=auto, "
                "or for a net use ladle.load(..., net=). A _target_ in a file needs neither."
            ) from error
        raise LadleError(
            f"Cannot import {name}, which {key} names: {error}. Run this in the folder of its file, or install it."
        ) from error
    finally:
        sys.path.reverse()
        sys.path.remove(here)
        sys.path.reverse()


def _split(section: Section, key: str) -> tuple[Any, list[Any], dict[str, Any]]:
    if not isinstance(section.get(TARGET), str):
        raise LadleError(f"{key} needs a {TARGET}, such as {key}.{TARGET}=my_file.MyClass.")
    arguments = {name: value for name, value in section.items() if name not in SPECIAL}
    if section.get("_recursive_") is not False:
        arguments = {name: created(value, f"{key}.{name}") for name, value in arguments.items()}
    target = resolve(section[TARGET], key)
    return target, created(section.get("_args_", []), f"{key}._args_"), arguments


def created(value: object, key: str) -> Any:
    """With an object in place of each `_target_` section, at any depth."""
    if isinstance(value, Mapping) and TARGET in value:
        return create(value, key)
    if isinstance(value, Mapping):
        return {name: created(part, f"{key}.{name}") for name, part in value.items()}
    return [created(part, f"{key}.{at}") for at, part in enumerate(value)] if isinstance(value, list) else value


def create(section: Section, key: str, copied: bool = False, **offered: object) -> Any:
    """Call the target with the section's other keys, and with those of `offered` that it has parameters for.

    An object from Python is taken as it is, or `copied`. This is Hydra's `instantiate` for where there is no Hydra.
    """
    target, positional, arguments = _split(section, key)
    if section.get("_partial_"):
        return partial(target, *positional, **arguments)
    if not (inspect.isclass(target) or inspect.isroutine(target)):
        return copy.deepcopy(target) if copied else target
    try:
        signature = inspect.signature(target)
        arguments = {name: value for name, value in offered.items() if name in signature.parameters} | arguments
        signature.bind(*positional, **arguments)
    except TypeError as error:
        raise LadleError(f"{key} does not fit {section[TARGET]}: {error}.") from error
    except ValueError:
        pass  # Code in C may have no signature.
    return target(*positional, **arguments)


def function(section: Section, key: str) -> Callable[..., Any]:
    """Something to call: an instance of a class, or a function with the section's other keys filled in."""
    target = resolve(section[TARGET], key) if isinstance(section.get(TARGET), str) else None
    if inspect.isroutine(target):
        return create({**section, "_partial_": True}, key)
    if not callable(made := create({**section, "_partial_": False}, key, copied=True)):
        raise LadleError(f"{key} should name something to call, and {section[TARGET]} is not.")
    return made
