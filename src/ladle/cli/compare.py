"""Compare runs: their scores, the settings that differ, and their curves.

Runs that differ only in their seed are also given as a mean and a spread.
"""

import argparse
from pathlib import Path

from ladle.cli.common import add_output
from ladle.console import log, table
from ladle.outputs import claim, page


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", nargs="+", type=Path, help="run folders, or folders that hold runs")
    add_output(parser, "FILE", "the page with the overlaid curves (default: %(default)s)", default="compare.html")


def run(args: argparse.Namespace) -> None:
    from ladle.report.page import cell, write_page
    from ladle.runs.results.comparing import compare

    output, comparison = claim(args.output, page("compare.html")), compare(args.runs)
    for warning in comparison.warnings:
        log.warning(warning)
    print("\n\n".join(table([one.columns, *([*map(cell, row)] for row in one.rows)]) for one in comparison.tables))
    write_page(output, "compare.html", title="Comparison", subtitle="", **vars(comparison))
    log.info(f"The curves are in {args.output}")
