"""A run's last stages test the model once, save it, and say how it did."""

from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np

from ladle import migrations
from ladle.console import log, nearby
from ladle.data import Codec, Item, Row, Text
from ladle.data.codecs.rows import RowCodec
from ladle.data.codecs.table import TableCodec
from ladle.data.items import Inputs, Member
from ladle.data.splits.record import SCORED
from ladle.data.splits.seen import Seen
from ladle.files import Json, is_url, optional_write, write_json, writing
from ladle.inference import Model
from ladle.inference.folder import write_model
from ladle.report import Figure, charts, save_png
from ladle.report.curves import range_chart
from ladle.report.summary import as_tested
from ladle.runs.final import calibrated_like
from ladle.runs.fitting import Fitted
from ladle.runs.folds import fold_count
from ladle.runs.job import Job
from ladle.runs.results.advice import summary_of
from ladle.runs.results.cross_validation import cross_validation
from ladle.runs.results.model_card import model_card
from ladle.runs.results.reporting import write_report


@dataclass(frozen=True)
class Tested:
    model: Model
    results: Json
    figures: list[Figure]


def run_test(job: Job, fitted: list[Fitted], final: tuple[Job, Fitted] | None = None) -> Tested:
    """Test the best fit beside the baseline. For time-ordered data, the `final` fit's model then replaces it."""
    log.info("Testing the model and the baseline.")
    best = fitted[0]
    if fold_count(job):
        tested = _test_with_folds(job, best)
    elif best.member and migrations.read(job.folder, "run")["requested"]["members"]:
        tested = _test_members(job, fitted)
    else:  # Of the members that a selection has added, only the best is tested.
        scores = {one.member: one.results["val"][best.results["monitor"]] for one in fitted if one.member}
        tested = _test(job, replace(best, results=best.results | ({"finalists": scores} if scores else {})))
    return _with_final_fit(job, tested, *final) if final else tested


def save(job: Job, tested: Tested) -> None:
    """Write the model, the report and the results, and print the summary."""
    folder, data, results = job.folder, job.data.dataset, tested.results | _how_clean(job)
    about = migrations.read(folder, "run")
    if about["choice"]:
        results["choice"] = about["choice"]
        results["leaderboard"] = about["choice"].pop("leaderboard", [])
    if "folds" in results and about["requested"]["data"]["folds"] is None:
        results["test"] = results["cross_validation"]  # Nobody has asked for folds, so programs look for scores here.
    if about["range_test"]:
        results["lr"] = about["range_test"]["lr"]
        with optional_write():
            save_png(folder / "media" / "range_test.png", charts.png([range_chart(about["range_test"])]))
    summary = summary_of(job.config, results, data)
    lacking = set(dir(type(tested.model))) - set(tested.model.verbs)  # A fork's net may not serve every verb.
    summary = replace(summary, commands=[words for words in summary.commands if words[0] not in lacking])
    _save(tested.model, folder / "model", job, results)
    with optional_write():
        write_report(folder, results, tested.figures, data)
    job.open_loggers()
    job.loggers.send(lambda logger: logger.results(results))
    job.loggers.send(lambda logger: logger.model(folder / "model", results["selected_step"]))
    job.loggers.send(lambda logger: logger.figures(results["steps"], "test", tested.figures))
    write_json(folder / "results.json", results)  # Last, because it marks the run as finished.
    examples = _examples(job, {word for words in summary.commands for word in words})
    flags = ["--trust-code"] if tested.model.has_user_code else []
    print(summary.text(as_tested(results), nearby(folder), examples, flags), flush=True)


def _save(model: Model, folder: Path, job: Job, results: Json) -> None:
    readme = model_card(
        model,
        job.learners.get(results.get("member", ""), job.learner).state,
        summary_of(job.config, results, None),
        as_tested(results),
    )
    write_model(folder, replace(model.card, readme=readme), model.net.state_dict(), model.quick_graph())


def _how_clean(job: Job) -> Json:
    seen, copies = Seen.read(job.folder), job.data.dataset.copies_left_out
    return ({"copies": copies} if copies else {}) | ({} if seen is None or seen.is_complete else {"clean_test": False})


def _with_final_fit(job: Job, earlier: Tested, final: Job, one: Fitted) -> Tested:
    """Swap in the model that has also learnt from the latest rows. It is tested only if a test split was given."""
    model, counts = calibrated_like(one.model, earlier.model), final.data.dataset.counts()
    results = earlier.results | {"history": {"scored": "model" if counts["test"] else SCORED, "items": counts["train"]}}
    if counts["test"]:
        return _test(final, replace(one, model=model, results=results))
    _save(earlier.model, job.folder / SCORED, job, earlier.results)
    return Tested(model, results, earlier.figures)


def _test(job: Job, one: Fitted) -> Tested:
    # The test goes through the model as it is saved, so that `eval` and `predict` cannot disagree with it.
    scores, figures = job.task.conclude(one.model, one.learner, job.folder)
    if metrics := one.learner.own_metrics("test"):
        scores["metrics"] = metrics
    return Tested(one.model, one.results | scores, figures)


def _test_with_folds(job: Job, one: Fitted) -> Tested:
    """Report the out-of-fold scores, also as `val`, by which runs are ranked. Then test any given test split."""
    found = cross_validation(job, one.model)
    scores = found.results.pop("test")
    results = one.results | found.results | {"val": scores, "cross_validation": scores, "folds": found.folds}
    if not results["counts"]["test"]:
        return Tested(found.model, results, found.figures)
    return _test(job, replace(one, model=found.model, results=results))


def _test_members(job: Job, fitted: list[Fitted]) -> Tested:
    """Give each member its model and its results, and return those of the best on validation data."""
    tested = {one.member: _test(job, one) for one in fitted}
    for name, one in tested.items():
        _save(one.model, job.folder_of(name) / "model", job, one.results | {"member": name})
        write_json(job.folder_of(name) / "results.json", one.results)
    name, best = next(iter(tested.items()))
    members = {name: {part: one.results[part] for part in ("val", "test")} for name, one in tested.items()}
    return Tested(best.model, {**best.results, "member": name, "members": members}, best.figures)


def _examples(job: Job, placeholders: set[str]) -> dict[str, str]:
    """Return what to put into the commands that the summary suggests."""
    data, source = job.data.dataset, job.config["data"]["path"] or job.config["data"]["name"]
    made = data.spec.output.made
    examples = {
        "DATA": (source if is_url(source) else nearby(Path(source))) if source else "GALLERY",
        "OUT": "out.csv" if made.columns else {".png": "out.png", "": "out.npy"}.get(made.suffix, "out"),
    }
    for word, row in zip(("INPUT", "OTHER"), cycle(data.sample("test" if "test" in data.splits else "train", 2))):
        if word in placeholders:
            examples[word] = _as_file(
                data.index.items[row], data.codec.source, job.folder / "media" / f"example_{word.lower()}"
            )
    return examples


def _as_file(item: Item, codec: Codec, stem: Path) -> str:
    """Return an item's own file, or else one saved for the purpose."""
    if isinstance(item, Path):
        return nearby(item.absolute())
    if isinstance(item, Member):
        with item.open("rb") as content, writing(path := stem.with_suffix(Path(item.name).suffix)) as file:
            file.write(content.read())
        return nearby(path)
    if isinstance(codec, RowCodec) and isinstance(item, Inputs):
        codec.write_row(path := stem.with_suffix(".csv"), item)
        return nearby(path)
    if isinstance(codec, TableCodec):
        codec.write_table(path := stem.with_suffix(".csv"), codec.restored(codec.decode_all([item])[0]))
        return nearby(path)
    with writing(path := stem.with_suffix(".txt" if isinstance(item, Text) else ".npy")) as file:
        if isinstance(item, Text):
            file.write(item.encode(errors="replace"))
        elif isinstance(item, Inputs):
            np.save(file, codec.decode(item)[None])
        else:
            np.save(file, (item.values if isinstance(item, Row) else np.array(item))[None])
    return nearby(path)
