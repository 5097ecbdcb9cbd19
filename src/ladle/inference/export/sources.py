"""Copy the part of Ladle's own source that a bundle runs on, as a package with a name of its own."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import ladle
from ladle.files import digest
from ladle.settings import CONF

SOURCE = Path(ladle.__file__).parent
HEAVY = {"torch", "pytorch_lightning", "hydra", "omegaconf"}
ABOUT = '"""This is the part of Ladle that decodes inputs and words the answers, copied by `ladle export`."""\n'


def package_for(modules: Iterable[str]) -> tuple[str, dict[str, str]]:
    """Return the package's name and its files, with some modules and all that they can import without torch.

    The name follows from the content, so that one program can import Ladle and bundles of any of its versions.
    """
    found, waiting = set[Path](), [file for module in modules for file in _files(module)]
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            for module in _imported(ast.walk(_parsed(file))):
                waiting += [] if any(map(_needs_torch, _files(module))) else _files(module)
    texts = {file.relative_to(SOURCE).as_posix(): file.read_text("utf-8") for file in sorted(found)}
    for name in sorted({*re.findall(r'\bdefaults\("([\w/]+)"\)', "".join(texts.values()))}):
        texts[f"conf/{name}.yaml"] = (CONF / f"{name}.yaml").read_text("utf-8")
    package, texts["__init__.py"] = f"ladle_{digest(str(texts))[:8]}", ABOUT
    return package, {name: re.sub(r"(?m)^( *from )ladle\b", rf"\1{package}", text) for name, text in texts.items()}


def _files(module: str) -> list[Path]:
    """Return the files that importing one of Ladle's modules runs, below the top package."""
    top, *parts = module.split(".")
    places = [SOURCE.joinpath(*parts[: depth + 1]) for depth in range(len(parts))] if top == "ladle" else []
    return [file for place in places for file in (place / "__init__.py", place.with_suffix(".py")) if file.is_file()]


@cache
def _parsed(file: Path) -> ast.Module:
    return ast.parse(file.read_text("utf-8"))


def _imported(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (start + alias.name for alias in node.names)


def _needs_torch(file: Path) -> bool:
    """Say whether merely importing a file imports torch."""
    seen, waiting = {file}, [file]
    while waiting:
        modules, files = _imported_at_top(waiting.pop())
        if modules & HEAVY:
            return True
        waiting += files - seen
        seen |= files
    return False


@cache
def _imported_at_top(file: Path) -> tuple[set[str], set[Path]]:
    modules = list(_imported(_parsed(file).body))
    return {one.partition(".")[0] for one in modules}, {own for one in modules for own in _files(one)}
