"""Lightning is published as `pytorch_lightning` and as `lightning.pytorch`, and each takes only its own classes."""

import sys
from functools import cache
from operator import attrgetter
from types import ModuleType
from typing import TypeVar, cast

T = TypeVar("T")

PACKAGES = ("pytorch_lightning", "lightning.pytorch")


def package_of(thing: object, kind: str) -> ModuleType | None:
    """Return the package of whose class `kind` something is an instance, such as of `LightningModule`."""
    imported = (sys.modules[name] for name in PACKAGES if name in sys.modules)
    return next((package for package in imported if isinstance(thing, attrgetter(kind)(package))), None)


def adapted(thing: T, package: ModuleType, kind: str) -> T:
    """Have a callback or a plugin pass for the class `kind` of this package too, and return it."""
    if not isinstance(thing, base := attrgetter(kind)(package)):
        thing.__class__ = joined(cast(type, type(thing)), base)
    return thing


@cache
def joined(own: type, base: type) -> type:
    """Return a subclass of both. It keeps the name, under which a checkpoint has a callback's state."""
    return type(own.__name__, (own, base), {})
