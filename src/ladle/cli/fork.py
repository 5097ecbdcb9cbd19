"""Copy a recipe and the code of its training step into a folder, for you to change.

ladle fork gan/fashion_mnist my_gan
ladle train recipe=my_gan/recipe.yaml
"""

import argparse
from pathlib import Path

from ladle.console import command, nearby


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="one of those that `ladle recipes` lists")
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="where to write recipe.yaml and module.py")


def run(args: argparse.Namespace) -> None:
    from ladle.config.fork import fork

    recipe, module = fork(args.recipe, args.folder.expanduser())
    print(f"Edit {nearby(module)} and {nearby(recipe)}. Then:\n  {command('train', f'recipe={nearby(recipe)}')}")
