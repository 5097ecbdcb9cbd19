"""Find a classifier's wrong labels. Prints CSV: input, label, suggested, score.

The most doubtful come first. A positive score says that another class is likelier than the label.
"""

import argparse
from pathlib import Path

from ladle.cli.common import add_model, add_reading, add_table_output, model_for
from ladle.cli.rows import write_table
from ladle.console import log, nearby
from ladle.errors import LadleError
from ladle.outputs import claim, page

MOST_ON_SHEET = 200


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("inputs", metavar="DATA", nargs="?", help="labelled data; by default all of the run's own")
    add_reading(parser)
    add_table_output(parser)


def run(args: argparse.Namespace) -> int:
    source, args.inputs = args.inputs, [args.inputs or ""]
    model = model_for("audit", args)

    from ladle.report.page import write_page
    from ladle.tasks.classifier.figures import doubts_table

    data, found = model.audited(source)
    exit_code = write_table([model.audit_columns(data, found)], args)
    table, sheet = doubts_table(data, found, MOST_ON_SHEET), (model.run_dir or Path.cwd()) / "audit.html"
    try:
        about = {"title": "Doubtful labels", "subtitle": data.index.origin, "warnings": [], "figures": [table]}
        write_page(claim(sheet, page("sheet.html")), "sheet.html", **about)
        log.info(f"To look through them, open {nearby(sheet)}")
    except LadleError as error:
        log.warning(f"Going on without the page to look through. {error}")
    return exit_code
