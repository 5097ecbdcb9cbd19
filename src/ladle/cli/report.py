"""Write a run's report.html again, also for a run that has stopped or is still going."""

import argparse
from pathlib import Path

from ladle.cli.common import add_trust
from ladle.console import nearby


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", type=Path, help="a run folder")
    add_trust(parser)


def run(args: argparse.Namespace) -> None:
    from ladle.runs.results.reporting import report

    print(nearby(report(args.folder.expanduser().absolute(), args.trust_code)))
