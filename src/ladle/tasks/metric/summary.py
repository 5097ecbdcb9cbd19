"""What is said of a metric run's results."""

from collections.abc import Iterator

from ladle.errors import counted
from ladle.files import Json
from ladle.report import Summary

OVERFIT_GAP = 0.1


def summary(results: Json) -> Summary:
    commands = [("verify", "INPUT", "OTHER"), ("search", "DATA", "INPUT"), ("embed", "INPUT", "-o", "embeddings.npz")]
    if "own_threshold" in results:
        commands.append(("cluster", "DATA"))
    if not results["test"]:
        untested = "There is no score: that takes a folder for each identity, two at least, and one with two images."
        return Summary({}, {}, [*_model_notes(results), untested], ("accuracy_10fold", 1), commands)
    test, columns = results["test"], {"model": results["test"], results["baseline"]["name"]: results["baseline"]}
    if "pretrained" in results:
        columns["before training"] = results["pretrained"]
    shares = ("accuracy", "accuracy_10fold", "eer", *(key for key in test if key.startswith("tar_")), "recall_at_1")
    of_what = "unseen identities" if results["labelled"] else "items with changed views of themselves"
    trained = results["train"].get("roc_auc", 0)
    overfitted = f"The model has overfitted: its ROC AUC is {trained:.2f} on what it trained on. Add identities."
    return Summary(
        columns,
        rows={**dict.fromkeys(shares, ".1%"), "roc_auc": ".3f", "map": ".3f"},
        notes=[
            f"From {test['pairs']:,} pairs of {of_what}. The folds spread by {test['accuracy_10fold_std']:.1%}.",
            *_model_notes(results),
        ],
        doubts=[overfitted] if trained > test["roc_auc"] + OVERFIT_GAP else [],
        headline=("accuracy_10fold", 1),
        commands=commands,
    )


def _model_notes(results: Json) -> Iterator[str]:
    if "own_threshold" in results:
        yield f"The threshold, {results['own_threshold']:.3f}, is the net's own: the data is too small to set one."
    if tried := results.get("projection"):
        verdict = "It is kept" if tried["kept"] else "That is no clear gain, so the model is the net as it came"
        scores = f"{tried['with']:.3f} with a trained projection and {tried['without']:.3f} without"
        yield f"On validation identities, {tried['score']} is {scores}. {verdict}."
    if count := results.get("picked_by_label"):
        yield f"In {counted(count, 'test photo')} the label picked the face, which flatters the scores a little."
