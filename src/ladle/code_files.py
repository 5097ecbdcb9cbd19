"""A `_target_` such as `folder/module.py:Name` names code by its file. Runs and models keep copies of such files."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, TypeVar, cast

from ladle.errors import LadleError
from ladle.files import digest, writing

T = TypeVar("T")

TARGET = "_target_"
FOLDER = "code"  # This is where a run or a model keeps its copies.
IN_A_FILE = re.compile(r"(.+\.py):([\w.]+)")

Sources = dict[Path, bytes]  # The content of some files, by their paths below one folder.


class Loaded(NamedTuple):
    module: ModuleType
    sources: Sources  # They are the file itself, and those that it imports from beside it.


_loaded: dict[Path, Loaded] = {}


def targets(config: object) -> Iterator[str]:
    if isinstance(config, Mapping):
        if config.get(TARGET) is not None:
            yield str(config[TARGET])
        config = list(config.values())
    if isinstance(config, list | tuple):
        for part in config:
            yield from targets(part)


def moved(config: T, place: Callable[[Path], Path]) -> T:
    """Return a copy of a config in which each file of code has the path that `place` gives it."""
    if isinstance(config, list):
        return cast(T, [moved(part, place) for part in config])
    if not isinstance(config, dict):
        return config
    found = IN_A_FILE.fullmatch(str(config.get(TARGET)))
    own = {TARGET: f"{place(Path(found[1]))}:{found[2]}"} if found else {}
    return cast(T, {key: moved(part, place) for key, part in config.items()} | own)


def without_folders(config: T) -> T:
    return moved(config, lambda file: Path(file.name))


def kept_in(owner: Path, config: T) -> T:
    """Return a config that names the copies in a run or a model, in place of the original files."""
    return moved(config, lambda file: owner / FOLDER / file.name)


def load(file: Path) -> Loaded:
    """Import a file, or import it again if it has changed. It can import the files that lie beside it."""
    if not (file := file.expanduser().absolute()).is_file():
        raise LadleError(f"There is no file of code {file}.")
    if file in _loaded and are_in(file.parent, _loaded[file].sources):
        return _loaded[file]
    for other in _loaded:  # Two folders may each have a file of one name.
        for name in _modules_in(other.parent).keys() & {_name(path) for path in _loaded[other].sources}:
            del sys.modules[name]
    source, wrote_bytecode = file.read_bytes(), sys.dont_write_bytecode
    module = ModuleType(f"{file.stem}_{digest(source)}")
    sys.modules[module.__name__] = module
    module.__file__, sys.dont_write_bytecode, before = str(file), True, set(sys.modules)
    sys.path.append(str(file.parent))
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    finally:
        sys.path.remove(str(file.parent))
        sys.dont_write_bytecode = wrote_bytecode
    beside = [path for name, path in _modules_in(file.parent).items() if name not in before]
    _loaded[file] = Loaded(module, {Path(file.name): source} | _read(file.parent, beside))
    return _loaded[file]


def modules() -> list[ModuleType]:
    """Return the modules of the files that have been loaded, and of those beside them."""
    names = (name for one in _loaded.values() for name in (one.module.__name__, *map(_name, list(one.sources)[1:])))
    return [sys.modules[name] for name in names if name in sys.modules]


def sources_of(config: object) -> Sources:
    """Return the files of code that a config names, and those that they import from beside them."""
    sources: Sources = {}
    for found in filter(None, map(IN_A_FILE.fullmatch, targets(config))):
        file = Path(found[1]).expanduser().absolute()
        for path, source in (_loaded.get(file) or load(file)).sources.items():
            if sources.setdefault(path, source) != source:
                raise LadleError(f"Two files of code are both named {path}. Rename one.")
    return sources


def imported_from(folder: Path) -> Sources:
    """Return the files of the modules that this process has imported from a folder."""
    return _read(folder, list(_modules_in(folder).values()))


def are_in(folder: Path, sources: Sources) -> bool:
    return all((folder / path).is_file() and (folder / path).read_bytes() == own for path, own in sources.items())


def keep(owner: Path, sources: Sources) -> None:
    for path, source in sources.items():
        with writing(owner / FOLDER / path) as file:
            file.write(source)


def _modules_in(folder: Path) -> dict[str, Path]:
    """Return the paths below a folder of the modules that were found there, and not in a library that lies in it."""
    files = {name: Path(str(getattr(one, "__dict__", {}).get("__file__"))) for name, one in list(sys.modules.items())}
    below = {name: file.relative_to(folder) for name, file in files.items() if file.is_relative_to(folder)}
    return {name: path for name, path in below.items() if path.suffix == ".py" and _name(path) == name}


def _name(path: Path) -> str:
    return ".".join(path.with_suffix("").parts).removesuffix(".__init__")


def _read(folder: Path, paths: list[Path]) -> Sources:
    return {path: (folder / path).read_bytes() for path in paths if (folder / path).is_file()}
