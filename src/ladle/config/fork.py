"""Write a fork: a recipe, and a subclass of its task's module that repeats the methods of the training step.

The code is cut from the task's own file. What it needs of Ladle is imported if it is public, and copied if it is not.
"""

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import yaml

import ladle
from ladle.config.recipes import find_recipe, recipe_names
from ladle.errors import LadleError, unknown
from ladle.files import write_text
from ladle.settings import options_in

PACKAGE = Path(ladle.__file__).parent
ENTRIES = ("training_step", "configure_optimizers")  # These are copied, with the methods that they call.
HEADER = '''"""The training step of the recipe {recipe}, for you to change. Whatever you delete here is inherited.

`self.update(losses, batch)` takes one optimizer step on the `loss` that `losses(batch)` returns, and each number
that `training_step` returns is logged. See "Fork" in docs/extending.md for new keys and for another net.
"""'''


def fork(recipe: str, folder: Path) -> tuple[Path, Path]:
    """Write `recipe.yaml` and `module.py` into a folder, and return their paths."""
    if recipe not in recipe_names():
        raise unknown("recipe", recipe, recipe_names())
    text = find_recipe(recipe)[1].read_text(encoding="utf-8")
    task = options_in(yaml.safe_load(text))["override /task"]
    if task in ("anomaly", "lightning"):
        raise LadleError(f"The recipe {recipe} has no training step to change. `ladle recipes {recipe}` prints it.")
    files = folder / "recipe.yaml", folder / "module.py"
    if taken := next((file for file in files if file.exists()), folder if folder.is_file() else None):
        raise LadleError(f"{taken} exists already. Choose another folder.")
    write_text(files[0], _recipe(text, recipe, f"module.py:{task.title()}Fork"))
    write_text(files[1], f"{HEADER.format(recipe=recipe)}\n\n{_module(task)}\n")
    return files


def _recipe(text: str, name: str, target: str) -> str:
    """Edit a recipe as text, so that its comments stay. Its scores go, since they will not hold for a changed one."""
    text = re.sub(r"\A(#.*\n)*about:\n( .*\n)*", f"# A fork of {name}.\n", text)
    text = re.sub(r"^task: \{(.*)\}", lambda one: "task:\n  " + one[1].replace(", ", "\n  "), text, flags=re.MULTILINE)
    if "\ntask:\n" not in text:
        text += "\ntask:\n"
    return text.replace("\ntask:\n", f"\ntask:\n  module:\n    _target_: {target}\n")


def _module(task: str) -> str:
    home, base = f"ladle.tasks.{task}.module", f"{task.title()}Module"
    methods = {one.name: one for one in _top_level(home)[base].body if isinstance(one, ast.FunctionDef)}  # type: ignore[attr-defined]
    wanted = [name for name in ENTRIES if name in methods]
    for name in wanted:  # The list grows on the way.
        uses = (one for one in ast.walk(methods[name]) if isinstance(one, ast.Attribute))
        wanted += {one.attr for one in uses if ast.unparse(one.value) == "self"} & methods.keys() - {*wanted}
    copied = [node for name, node in methods.items() if name in wanted]

    imports: dict[str, set[str]] = {"ladle": {base}}
    helpers = dict.fromkeys(text for node in copied for text in _needs(home, node, imports))
    body = "\n\n".join(_text(home, node) for node in copied)
    return "\n\n\n".join([_import_lines(imports), f"class {task.title()}Fork({base}):\n{body}", *helpers])


def _needs(home: str, node: ast.AST, imports: dict[str, set[str]]) -> Iterator[str]:
    """Yield the source of the private helpers that some code uses, and add the rest of its names to `imports`."""
    for name in (one.id for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Load)):
        if name in _top_level(home) and _top_level(home)[name] is not node:
            yield from _definition(home, name, imports)


def _definition(home: str, name: str, imports: dict[str, set[str]]) -> Iterator[str]:
    node = _top_level(home)[name]
    if name in ladle.__all__:
        imports["ladle"].add(name)
    elif isinstance(node, ast.Import):
        imports.setdefault("", set()).add(ast.unparse(node))
    elif not isinstance(node, ast.ImportFrom):
        yield from _needs(home, node, imports)
        yield _text(home, node)
    elif str(node.module).startswith("ladle"):
        yield from _definition(str(node.module), name, imports)
    else:
        imports.setdefault(str(node.module), set()).add(name)


def _import_lines(imports: dict[str, set[str]]) -> str:
    """Return the imports in their usual groups: the standard library, torch, and Ladle."""
    lines = sorted(imports.pop("", []))
    lines += [f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(imports.items())]
    groups: dict[str, list[str]] = {"": [], "torch": [], "ladle": []}
    for line in lines:
        groups.get(line.split()[1].partition(".")[0], groups[""]).append(line)
    return "\n\n".join("\n".join(group) for group in groups.values() if group)


@cache
def _source(module: str) -> str:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text(encoding="utf-8")


@cache
def _top_level(module: str) -> dict[str, ast.stmt]:
    """Return the statement that defines or imports each of a module's names."""
    found: dict[str, ast.stmt] = {}
    for node in ast.parse(_source(module)).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            found |= {alias.asname or alias.name: node for alias in node.names}
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.Assign):
            found |= {one.id: node for one in ast.walk(node.targets[0]) if isinstance(one, ast.Name)}
    return found


def _text(module: str, node: ast.stmt) -> str:
    first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
    return "\n".join(_source(module).splitlines()[first - 1 : node.end_lineno])
