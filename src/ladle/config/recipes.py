"""Find and read the recipes and the config groups. This imports neither Hydra nor torch."""

from pathlib import Path

import yaml

from ladle.errors import LadleError, unknown
from ladle.settings import CONF, Section, defaults

RECIPES = CONF.with_name("recipes")


def recipe_names() -> list[str]:
    return sorted(file.relative_to(RECIPES).with_suffix("").as_posix() for file in RECIPES.rglob("*.yaml"))


def find_recipe(recipe: str) -> tuple[str, Path]:
    """Return the name and the file of a shipped recipe, or of the user's own YAML file."""
    if recipe in recipe_names():
        return recipe, RECIPES / f"{recipe}.yaml"
    file = Path(recipe).expanduser()
    if file.suffix not in (".yaml", ".yml"):
        raise unknown("recipe", recipe, recipe_names())
    if not file.is_file():
        raise LadleError(f"There is no recipe file '{recipe}'. `ladle recipes` lists the shipped ones.")
    return (file.absolute().parent.name if file.stem == "recipe" else "") or file.stem, file


def about(name: str) -> Section:
    return yaml.safe_load(find_recipe(name)[1].read_text(encoding="utf-8"))["about"]


def groups() -> dict[str, list[str]]:
    """Return each config group's options. The candidates are for recipes to list."""
    folders = sorted(folder for folder in CONF.iterdir() if folder.is_dir() and folder.name != "candidate")
    return {folder.name: sorted(file.stem for file in folder.glob("*.yaml")) for folder in folders}


def group_keys(group: str) -> set[str]:
    return {key for option in groups()[group] for key in defaults(f"{group}/{option}")}


def options_with(group: str, key: str) -> list[str]:
    """Return the choices, such as `net=mlp`, that have a key."""
    return [f"{group}={option}" for option in groups().get(group, []) if key in defaults(f"{group}/{option}")]
