"""Continue a run from its last checkpoint, in its own folder.

ladle resume RUN
ladle resume RUN trainer.max_epochs=20 optim.lr=1e-3
"""

import argparse

from ladle.cli.common import add_trust
from ladle.process import starting_up


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run folder, or its URL")
    parser.add_argument("overrides", metavar="KEY=VALUE", nargs="*", default=[], help="values to change from here on")
    add_trust(parser)


def run(args: argparse.Namespace) -> None:
    with starting_up():
        from ladle.config.overrides import parse
        from ladle.runs.lifecycle import resume

    resume(args.folder, parse(args.overrides), args.trust_code)
