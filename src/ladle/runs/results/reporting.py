"""Write a run's `report.html`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ladle import migrations
from ladle.checkpoints import latest
from ladle.config.own_module import is_own_module
from ladle.console import log, muted
from ladle.core.data import TaskData
from ladle.data import SPLITS, Record, Spec
from ladle.errors import LadleError
from ladle.files import Json
from ladle.learners import Learner
from ladle.report import Figure, Table, sheets
from ladle.report.curves import curves, range_chart, read_history
from ladle.report.summary import as_tested, leaderboard
from ladle.runs.folder import is_finished, read_config, require_trust
from ladle.runs.job import Job
from ladle.runs.results import own_module
from ladle.runs.results.advice import summary_of
from ladle.runs.results.cross_validation import cross_validation
from ladle.runs.results.page import write_run_page
from ladle.tasks import find_task, load
from ladle.tensors import Dataset

MOST_CLASSES = 200


def report(folder: Path, trust_code: bool = False) -> Path:
    """Write the report anew. A run that has not finished is shown on validation data, so that the test stays unseen."""
    config = read_config(folder)
    results = migrations.read(folder, "results") if is_finished(folder) else None
    if is_own_module(config):
        return own_module.write_report(folder, results)
    require_trust(folder, config, trust_code)
    try:
        with muted():
            job = Job.build(config, None, folder, trust_code)
    except LadleError as error:
        if results and (folder / "report.html").exists():
            raise LadleError(f"{error} The report that the run wrote is kept.") from error
        log.warning(f"{error} The report has no figures of the model.")
        return write_report(folder, results, [], None)
    if results and not results["counts"]["test"] and "folds" in results:
        figures = cross_validation(job, load(folder, trust_code=trust_code)).figures
        return write_report(folder, results, figures, job.data.dataset)
    if results:
        model, split = load(folder, trust_code=trust_code).as_tested(), "test"
    elif job.data.has_validation and (learner := _stopped_learner(job)):
        model, split = job.task.calibrate(job.model_of(learner), learner), "val"
    else:
        return write_report(folder, None, [], job.data.dataset)
    figures = find_task(config["task"]).figures(model, job.data.dataset.with_codec(model.codec), split, folder)
    return write_report(folder, results, figures, job.data.dataset)


def _stopped_learner(job: Job) -> Learner[TaskData] | None:
    """Return the first learner that has a checkpoint, with the weights of its last."""
    for member, learner in job.learners.items():
        if learner.uses_ranks and latest(job.folder_of(member))[0] is not None:
            learner.restore(job.folder_of(member), last=True)
            return learner
    return None


def write_report(folder: Path, results: Json | None, figures: list[Figure], data: Dataset | None) -> Path:
    config, about, history = read_config(folder), migrations.read(folder, "run"), read_history(folder)
    summary = summary_of(config, results, data) if results else None
    heading = "The last checkpoint, on validation data"
    if results:
        results = as_tested(results)
        heading = "On the test data" if results["scored_on"] == "Test" else "Out of fold"
    first_score = next((key.removeprefix("val/") for row in history for key in row if key.startswith("val/")), "")
    range_test = [range_chart(about["range_test"])] if about["range_test"] else []
    board = leaderboard(results or {})
    sections: dict[str, Sequence[Figure]] = {
        "Curves": [*curves(history, results["monitor"] if results else first_score), *range_test],
        heading: figures,
        "Selection": [Table("leaderboard", "Leaderboard", board[0], board[1:], shows_items=False)] if board else [],
        "Data": _about_data(folder, about["spec"], data),
    }
    return write_run_page(folder, results, sections, summary.warnings(results) if summary and results else [], summary)


def _about_data(folder: Path, spec: Json, data: Dataset | None) -> list[Figure]:
    record, target, splits = Record.read(folder), Spec.from_json(spec).target, (*SPLITS, "skipped")
    counts, sizes = Counter[tuple[str, str]](), Counter[str]()
    for (label, split), count in Counter(zip(record.labels, record.splits, strict=True)).items():
        for name in target.classes_in(label):
            counts[name, split] += count
            sizes[name] += count
    labels, totals = [name for name, _ in sizes.most_common(MOST_CLASSES)], Counter(record.splits)
    rows = [("all items", *(totals[split] for split in splits))]
    rows += [(label, *(counts[label, split] for split in splits)) for label in sorted(labels)]
    note = f"The net takes {spec['modality']}s of shape {' x '.join(map(str, spec['shape']))}."
    data = data and data.plain
    seen = sheets("inputs", "What the net sees", data.codec, data.examples(32), 16) if data else []
    return [Table("counts", "Items", ("class", *splits), rows, note=note), *seen]
