"""Write a run's `report.html`."""

from collections import Counter
from pathlib import Path

import yaml

from ladle import migrations
from ladle.checkpoints import latest
from ladle.config import changes
from ladle.config.overrides import Override, flat
from ladle.console import log, muted, shell
from ladle.core.data import TaskData
from ladle.data import SPLITS, Record, Spec
from ladle.errors import LadleError
from ladle.files import Json
from ladle.learners import Learner
from ladle.report import Figure, Table, sheets
from ladle.report.curves import curves, range_chart, read_history
from ladle.report.page import write_page
from ladle.report.summary import as_tested, training_words
from ladle.runs.folder import is_finished, read_config, require_trust
from ladle.runs.job import Job, is_in_memory
from ladle.runs.results.advice import summary_of
from ladle.runs.results.cross_validation import cross_validation
from ladle.tasks import find_task, load
from ladle.tensors import Dataset

MOST_CLASSES = 200


def report(folder: Path, trust_code: bool = False) -> Path:
    """Write the report anew. A run that has not finished is shown on validation data, so that the test stays unseen."""
    config = read_config(folder)
    require_trust(folder, config, trust_code)
    results = migrations.read(folder, "results") if is_finished(folder) else None
    try:
        with muted():
            job = Job.build(config, None, folder, trust_code)
    except LadleError as error:
        if results and (folder / "report.html").exists():
            raise LadleError(f"{error} The report that the run wrote is kept.") from error
        log.warning(f"{error} The report has no figures of the model.")
        return write_report(folder, results, [], None)
    if results and "test" not in results:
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
        heading, results = "On the test data" if "test" in results else "Out of fold", as_tested(results)
    unfinished = "This run has not finished, so it has no test score. `ladle resume` finishes it."
    first_score = next((key.removeprefix("val/") for row in history for key in row if key.startswith("val/")), "")
    write_page(
        path := folder / "report.html",
        "report.html",
        title=config["recipe"],
        subtitle=f"Run {folder.name}. " + (training_words(results) if results else ""),
        warnings=summary.warnings(results) if summary and results else [unfinished],
        summary=summary,
        results=results,
        sections={
            "Curves": [
                *curves(history, results["monitor"] if results else first_score),
                *([range_chart(about["range_test"])] if about["range_test"] else []),
            ],
            heading: figures,
            "Data": _about_data(folder, about["spec"], data),
        },
        commands=_commands(config, about),
        versions=", ".join(f"{name} {version}" for name, version in about["versions"].items()),
        config=yaml.safe_dump(config, allow_unicode=True, sort_keys=False),
    )
    return path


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


def _commands(config: Json, about: Json) -> list[str]:
    commands = [shell("ladle", "train", *about["overrides"])]
    if is_in_memory(config):
        commands[0] += " data.path=DATA  # The data was given in memory."
    if changed := changes.training_changes(about["started"], config):
        values = dict(flat(config))
        resumed = [Override(key, values.get(key)) for key in changed]
        commands.append(shell("ladle", "resume", "RUN", *resumed) + "  # At some step on the way.")
    return commands
