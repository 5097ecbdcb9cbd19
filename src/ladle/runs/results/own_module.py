"""The report and the closing words of a run of the user's own LightningModule."""

from pathlib import Path

from ladle.console import printable, table
from ladle.errors import listed
from ladle.files import Json
from ladle.report import Table
from ladle.report.curves import logged_curves, read_history
from ladle.report.summary import training_words
from ladle.runs.results.page import write_run_page

NO_TEST = "Nothing was tested: that needs a test_step which logs a score, and a batch from a test_dataloader."


def write_report(folder: Path, results: Json | None) -> Path:
    scores = [Table("scores", "The kept checkpoint", ("logged as", "value"), _scores(results))] if results else []
    curves, warnings = logged_curves(read_history(folder)), _warnings(results) if results else []
    return write_run_page(folder, results, {"Scores": scores, "Curves": curves}, warnings)


def closing_words(results: Json, run: str) -> str:
    rows = [[name, f"{value:.4g}"] for name, value in _scores(results)]
    where = f"Results are in {printable(run)}; open report.html there. The kept checkpoint is model.ckpt."
    return "\n".join(["", *([table(rows)] if rows else []), *_warnings(results), training_words(results), "", where])


def _scores(results: Json) -> list[tuple[str, float]]:
    monitored = {results["monitor"]: results["val"][results["monitor"]]} if results["monitor"] else results["val"]
    return [*monitored.items(), *results["test"].items()]


def _warnings(results: Json) -> list[str]:
    inexact = [f"The resume at step {listed(steps)} was not exact."] if (steps := results["inexact_resumes"]) else []
    return [*([] if results["test"] else [NO_TEST]), *inexact]
