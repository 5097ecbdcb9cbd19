"""Train a recipe, test it beside a baseline, and write a run folder.

  ladle train recipe=classifier data.path=photos
  ladle train recipe=classifier/digits trainer.max_epochs=5 optim=sgd optim.lr=0.05
  ladle train recipe=classifier/digits -m optim.lr=1e-3,3e-3 seed=0,1

Any key that `--cfg job` shows can be set as key=value.
"""

import argparse
import copy
from typing import TYPE_CHECKING

import yaml

from ladle.cli.common import add_trust
from ladle.config.recipes import groups, recipe_names
from ladle.errors import unknown

if TYPE_CHECKING:
    from ladle.training.hydra_app import App

INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", metavar="KEY=VALUE", nargs="*", help="Hydra overrides, among them recipe=NAME")
    parser.add_argument("-m", "--multirun", action="store_true", help="train once for each combination of values")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="print the config, and do not train")
    parser.add_argument("--resolve", action="store_true", help="with --cfg: resolve interpolations")
    parser.add_argument("-p", "--package", metavar="SECTION", help="with --cfg: print only this section")
    add_trust(parser)
    parser.add_argument("-cd", "--config-dir", metavar="FOLDER", help="a folder with config groups of your own")
    parser.add_argument("-i", "--info", choices=INFO, nargs="?", const="all", help="print how Hydra composes")
    parser.add_argument("-sc", "--shell-completion", action="store_true", help='eval "$(ladle -sc install=bash)"')
    options = {"recipe": recipe_names(), **groups()}
    parser.epilog = "config groups:\n" + "\n".join(f"  {group}: {', '.join(names)}" for group, names in options.items())


def run(args: argparse.Namespace) -> int:
    from hydra.core.override_parser.types import Quote, QuotedString

    from ladle.config.overrides import parse
    from ladle.training.hydra_app import App, complete, show_info

    words = args.overrides
    if args.config_dir:
        words = [f"hydra.searchpath=[{QuotedString(args.config_dir, Quote.single).with_quotes()}]", *words]
    if args.shell_completion:
        complete(words)
    elif args.info:
        show_info(args.info, parse(words))
    elif args.cfg:
        _print_config(App.of(words, args.multirun), args)
    else:
        return App.of(words, args.multirun, args.trust_code).run()
    return 0


def _print_config(app: "App", args: argparse.Namespace) -> None:
    from hydra.core.hydra_config import HydraConfig
    from omegaconf import OmegaConf

    from ladle.config.compose import compose

    whole: dict[str, object] = {}
    HydraConfig.instance().set_config(copy.deepcopy(app.config))
    if args.cfg != "job":
        hydra = app.hydra.get_sanitized_hydra_cfg(app.config)
        if args.resolve:
            OmegaConf.resolve(hydra)
        whole |= yaml.safe_load(OmegaConf.to_yaml(hydra))
    if args.cfg != "hydra":
        request = compose(next(app.samples()), resolve=args.resolve, needs_data=False)
        whole |= (request.candidates[0] if request.candidates else request).config
    shown: object = whole
    for name in args.package.split(".") if args.package else []:
        if not isinstance(shown, dict) or name not in shown:
            raise unknown("section", name, shown if isinstance(shown, dict) else [])
        shown = shown[name]
    print(yaml.safe_dump(shown, allow_unicode=True, sort_keys=False), end="")
