"""The closing words of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ladle.console import clock, command, printable, table
from ladle.errors import counted, listed
from ladle.files import Json

FEW_TO_TEST = 10


@dataclass(frozen=True)
class Summary:
    """What a task has to say about its results."""

    columns: Mapping[str, Json]  # Scores by who got them, the model first.
    rows: Mapping[str, str]  # The scores to show, with their number formats.
    notes: list[str]
    # The score on which to beat the baseline: 1 if higher is better, -1 if lower is, and 0 if it is no contest.
    headline: tuple[str, int]
    commands: Sequence[Sequence[str]]  # Verbs to try, each with the words after the model.
    doubts: Sequence[str] = ()  # Warnings, such as of overfitting.

    def shown(self, score: float) -> str:
        return format(score, self.rows[self.headline[0]])

    def lead(self, results: Json) -> float:
        """Over the baseline."""
        key, sign = self.headline
        return sign * (results["test"][key] - results["baseline"][key])

    def warnings(self, results: Json) -> list[str]:
        if not results["test"]:
            return list(self.doubts)
        warnings, count = [], results["counts"]["test"]
        is_contest = self.headline[1] and not results.get("choice", {}).get("is_baseline")
        if is_contest and self.lead(results) <= 0:
            warnings.append(f"The model does not beat the baseline on {self.headline[0]}.")
        if is_contest:
            warnings += cannot_tell(results["interval"], results["baseline"])
        if count < FEW_TO_TEST:
            warnings.append(
                f"With {counted(count, 'test item')}, neither the scores nor their interval can be trusted."
            )
        if not results.get("clean_test", True):
            warnings.append(
                "This is not a clean test: the run builds on weights that may have been trained on its test items. "
                "Build on the run folder that trained them, or score the model on new items with `ladle eval`."
            )
        return [*warnings, *self.doubts]

    def cells(self, results: Json) -> list[list[str]]:
        cells = [[f"{results['scored_on']}, {counted(results['counts']['test'], 'item')}", *self.columns]]
        for key, style in self.rows.items():
            if key in results["test"]:
                cells.append([key, *(format(s[key], style) if key in s else "" for s in self.columns.values())])
        return cells

    def extra_lines(self, results: Json) -> list[str]:
        """Lines on the user's own metrics, on a plan's members, on folds, and on how the net was picked."""
        lines = [f"Test {name}: {value:.4g}" for name, value in results.get("metrics", {}).items()]
        monitor, key = results["monitor"], self.headline[0]
        for name, own in results.get("members", {}).items():
            scores = f"val/{monitor} {own['val'][monitor]:.4g}, test {key} {self.shown(own['test'][key])}"
            lines.append(f"Member {name}: {scores}" + (". It is the run's model." if name == results["member"] else ""))
        if folds := results.get("folds"):
            low, high = (self.shown(folds["interval"][end]) for end in ("low", "high"))
            own, theirs = (self.shown(scores[key]) for scores in (results["cross_validation"], folds["baseline"]))
            lines.append(
                f"Cross-validation of {folds['items']:,} items: {key} {own} ({low} to {high}), baseline {theirs}. "
                f"The folds got {listed(map(self.shown, folds['scores']), 10)}."
            )
            if len(set(nets := folds.get("nets", []))) > 1:
                lines.append(f"Each fold picked for itself, so these scores are of {listed(nets, 10)}.")
        if "copies" in results:
            lines.append(f"Not scored, as copies of what was trained on: {counted(results['copies'], 'item')}.")
        if history := results.get("history"):
            which = (
                "that model" if history["scored"] == "model" else "scored/, which was trained before the latest rows"
            )
            lines.append(f"The saved model has learnt from all {history['items']:,} rows. The scores are of {which}.")
        if "choice" in results:
            lines.append(choice_words(results["choice"]))
        if finalists := results.get("finalists"):
            scores = ", ".join(f"{name} {score:.4g}" for name, score in finalists.items())
            lines.append(f"The first of these is the run's model, by val/{monitor}: {scores}.")
        return lines

    def score_lines(self, results: Json) -> list[str]:
        if not results["test"]:  # A pretrained net may be of use on data that allows no test.
            return []
        low, high = (self.shown(results["interval"][end]) for end in ("low", "high"))
        return [table(self.cells(results)), f"The 95% interval of {self.headline[0]} is {low} to {high}."]

    def text(self, results: Json, run: str, examples: Mapping[str, str], flags: Sequence[str] = ()) -> str:
        """`examples` fill the commands' placeholders."""
        return "\n".join(
            [
                "",
                *([table(board), *_unequal_samples(results), ""] if (board := leaderboard(results)) else []),
                *self.score_lines(results),
                *map(printable, [*self.notes, *self.warnings(results)]),
                *self.extra_lines(results),
                training_words(results),
                "",
                f"Results are in {printable(run)}; open report.html there. Next:",
                *(
                    "  " + command(verb, run, *(examples.get(word, word) for word in words), *flags)
                    for verb, *words in self.commands
                ),
            ]
        )


def cannot_tell(interval: Json, baseline: Json) -> list[str]:
    """A warning, if the baseline's score lies inside the model's interval."""
    score = interval["score"]
    if score in baseline and interval["low"] <= baseline[score] <= interval["high"]:
        return [f"On this test, {score} cannot tell the model from the baseline: the gap could be chance."]
    return []


def as_tested(results: Json) -> Json:
    """The results as a `Summary` takes them. Where a run has no test, its scores out of fold stand in."""
    if results["counts"]["test"] or "folds" not in results:
        return results | {"scored_on": "Test"}
    counts = {"test": results["folds"]["items"]}
    return results | {"scored_on": "Out of fold", "test": results["cross_validation"], "counts": counts}


def logged_name(results: Json, score: str) -> str:
    """Return the name under which a run has logged a validation score. The user's own module chooses its own."""
    return results.get("logged_as", f"val/{score}")


def training_words(results: Json) -> str:
    if "memory" in results:
        return f"Filled a memory of {results['memory']:,} features in {clock(results['train_seconds'])}."
    if "blend" in results:
        return f"Fitted the blend's members in {clock(results['train_seconds'])}."
    if results.get("head", {}).get("items"):
        what = "Grew the trees" if "penalty" not in results["head"] else "Solved the head"
        return f"{what} in {clock(results['train_seconds'])}, on {results['head']['items']:,} items."
    if not results["steps"]:
        return "Nothing was trained."
    trained = f"Trained {counted(results['steps'], 'step')} in {clock(results['train_seconds'])}"
    if "folds" in results:
        return f"{trained}, on all folds."
    if results["selected_step"] == results["steps"]:
        return f"{trained}, and kept the last, as no earlier one is better by more than chance."
    score = logged_name(results, results["monitor"])
    return f"{trained}, and kept step {results['selected_step']:,}, the best on {score}."


def leaderboard(results: Json) -> list[list[str]]:
    """Return the cells of a run's leaderboard, if it has one. A candidate's line is of the most items that it got."""
    if not (rows := results.get("leaderboard")):
        return []
    header = ["Candidate", f"held-out {results['choice']['monitor']}", "items", "to fit", "to predict an item"]
    cells = (
        [
            row["name"],
            f"{row['score']:.4g}",
            f"{row['items']:,}",
            f"{row['fit_seconds']:,.1f} s",
            f"{row['predict_milliseconds']:,.3g} ms",
        ]
        for row in rows
    )
    return [header, *cells]


def _unequal_samples(results: Json) -> list[str]:
    if len({row["items"] for row in results["leaderboard"]}) == 1:
        return []
    return ["Scores on different numbers of items cannot be compared. run.budget gives slow candidates more items."]


def choice_words(choice: Json) -> str:
    if shares := choice.get("blend"):
        return f"The recipe picked a blend of {', '.join(f'{share:.0%} {name}' for name, share in shares.items())}."
    if choice.get("is_baseline") and len(choice["scores"]) > 1:
        return (
            "No candidate was clearly ahead on the same held-out items, so the recipe picked the baseline. "
            "The model has learnt from the validation items too, so their scores can differ."
        )
    return f"The recipe picked {choice['picked']}."
