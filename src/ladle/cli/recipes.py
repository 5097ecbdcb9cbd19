"""List the recipes with their scores, or print one to copy and edit."""

import argparse

from ladle.config.recipes import about, find_recipe, recipe_names


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="the recipe to print")


def run(args: argparse.Namespace) -> None:
    if args.name:
        print(find_recipe(args.name)[1].read_text(encoding="utf-8"), end="")
        return
    width = max(map(len, recipe_names())) + 2
    for name in recipe_names():
        facts = about(name)
        print(f"{name:<{width}}{facts['summary']}")
        if "test" in facts:
            scores = ", ".join(f"{key} {value}" for key, value in facts["test"].items())
            print(f"{'':<{width}}  {facts['data']}: {scores}, in {facts['seconds']} s on {facts['hardware']}")
