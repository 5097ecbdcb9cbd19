"""Train a recipe, test it beside a baseline, and write a run folder.

  ladle train recipe=classifier data.path=photos
  ladle train recipe=classifier/digits trainer.max_epochs=5 optim=sgd optim.lr=0.05
  ladle train recipe=classifier/digits -m optim.lr=1e-3,3e-3 seed=0,1

Any key that `--cfg job` shows can be set as key=value.
"""

import argparse
from typing import Any

import yaml

from ladle.cli.common import add_trust
from ladle.config.recipes import groups, recipe_names
from ladle.errors import unknown
from ladle.process import starting_up


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", metavar="KEY=VALUE", nargs="*", help="Hydra overrides, among them recipe=NAME")
    parser.add_argument("-m", "--multirun", action="store_true", help="train once for each combination of values")
    parser.add_argument("-c", "--cfg", choices=["job"], help="print the config, and do not train")
    parser.add_argument("--resolve", action="store_true", help="with --cfg: resolve interpolations")
    parser.add_argument("-p", "--package", metavar="SECTION", help="with --cfg: print only this section")
    add_trust(parser)
    options = {"recipe": recipe_names(), **groups()}
    parser.epilog = "config groups:\n" + "\n".join(f"  {group}: {', '.join(names)}" for group, names in options.items())


def run(args: argparse.Namespace) -> int:
    from ladle.config.compose import compose
    from ladle.config.overrides import expand, parse

    if args.cfg:
        request = compose(parse(args.overrides), resolve=args.resolve, needs_data=False)
        shown: Any = (request.candidates[0] if request.candidates else request).config
        for name in args.package.split(".") if args.package else []:
            if not isinstance(shown, dict) or name not in shown:
                raise unknown("section", name, shown if isinstance(shown, dict) else [])
            shown = shown[name]
        print(yaml.safe_dump(shown, allow_unicode=True, sort_keys=False), end="")
        return 0
    if args.multirun:
        from ladle.training.sweep import sweep

        return int(sweep(expand(args.overrides), args.trust_code) > 0)

    with starting_up():
        request = compose(parse(args.overrides))  # Before the slow import, so that a mistyped key is answered at once.
        from ladle.training.run.lifecycle import start

    start(request, args.trust_code)
    return 0
