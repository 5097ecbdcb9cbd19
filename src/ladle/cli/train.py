"""Train a recipe, test it beside a baseline, and write a run folder.

  ladle train recipe=classifier data.path=photos
  ladle train recipe=classifier/digits trainer.max_epochs=5 optim=sgd optim.lr=0.05
  ladle train recipe=classifier/digits -m optim.lr=1e-3,3e-3 seed=0,1

Any key that `--cfg job` shows can be set as key=value.
"""

import argparse
import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from ladle.cli.common import add_trust
from ladle.config.recipes import groups, recipe_names
from ladle.errors import unknown

if TYPE_CHECKING:
    from ladle.config.request import Request
    from ladle.runs.hydra_app import App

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
    from ladle.runs.hydra_app import App, complete, show_info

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


def _what_will_run(request: "Request") -> dict[str, object]:
    """Return the config of the one candidate that is left for the data, or else `net=auto` with the candidates."""
    if not request.candidates:
        return request.config
    shared, names = request.config, list(request.candidates)
    data = shared["data"]
    if data["name"] or data["dataset"] or (data["path"] and Path(data["path"]).expanduser().exists()):
        from ladle.runs.selection import candidates_for
        from ladle.tasks import find_task

        first, *others = candidates_for(request, None)[0]
        names = [one.name for one in (first, *others) if not one.is_spare]
        if len(names) == 1 or find_task(shared["task"]).comparison is None:
            return first.config
    unsettled = {"optim", "schedule", "augment"} - {one.key.split(".")[0] for one in request.typed}
    return {**shared, **{group: {"name": "auto"} for group in unsettled}, "candidates": names}


def _print_config(app: "App", args: argparse.Namespace) -> None:
    from hydra.core.hydra_config import HydraConfig
    from omegaconf import OmegaConf

    from ladle.config.request import Request

    whole: dict[str, object] = {}
    HydraConfig.instance().set_config(copy.deepcopy(app.config))
    if args.cfg != "job":
        hydra = app.hydra.get_sanitized_hydra_cfg(app.config)
        if args.resolve:
            OmegaConf.resolve(hydra)
        whole |= yaml.safe_load(OmegaConf.to_yaml(hydra))
    if args.cfg != "hydra":
        whole |= _what_will_run(replace(Request.of(next(app.samples())), resolves=args.resolve))
    shown: object = whole
    for name in args.package.split(".") if args.package else []:
        if not isinstance(shown, dict) or name not in shown:
            raise unknown("section", name, shown if isinstance(shown, dict) else [])
        shown = shown[name]
    print(yaml.safe_dump(shown, allow_unicode=True, sort_keys=False), end="")
