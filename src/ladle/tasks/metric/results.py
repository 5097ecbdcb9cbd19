"""Calibrate an embedding, and set it beside eigenfaces and beside its backbone before training."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from ladle.data.pca import Pca
from ladle.inference.model import Scores
from ladle.report.summary import Summary
from ladle.tasks.metric.calibration import Calibration
from ladle.tasks.metric.model import MetricModel
from ladle.tasks.metric.module import MetricModule
from ladle.tasks.metric.net import MetricNet
from ladle.tasks.metric.pair_files import write_pairs
from ladle.tasks.metric.scores import best_threshold, similarities, verification_scores
from ladle.tasks.metric.trial import Trial

COMPONENTS = (16, 32, 64, 128, 256)


def conclude(model: MetricModel, module: MetricModule, run: Path) -> dict[str, Any]:
    val, test, settings = module.trials["val"], module.trials["test"], module.data.settings
    embed = partial(model.apply, model.net.embed)
    calibration = Calibration.of(val, val.embed(embed))
    saved = {"calibration": asdict(calibration), "group": settings.group, "pair_seed": settings.split_seed}
    # The names of the training identities serve no verb, so they do not travel with the model.
    model.card = replace(model.card, spec=replace(model.spec, classes=()), settings=saved)
    if not test.has_views:
        write_pairs(run / "pairs.csv", test.pairs, [test.data.index.names[row] for row in test.rows])

    results = {
        "test": test.scores(test.embed(embed), calibration.threshold),
        "baseline": {"name": "eigenfaces", **_scores_of(_eigenfaces(val), val, test)},
    }
    if getattr(module.net.encoder.body, "pretrained", False):
        backbone = MetricNet(module.spec, module.hparams["net"]).encoder.to(model.device).eval()
        results["pretrained"] = _scores_of(partial(model.apply, backbone), val, test)
    return results


def _scores_of(embed: Callable[[Tensor], Tensor], val: Trial, test: Trial) -> Scores:
    threshold = best_threshold(similarities(val.embed(embed), val.pairs), val.pairs.same)
    return test.scores(test.embed(embed), threshold)


def _eigenfaces(val: Trial) -> Callable[[Tensor], Tensor]:
    """Whitened PCA, with the number of components that does best on validation pairs."""
    pca = Pca.fit(val.data, max(COMPONENTS))

    def whitened(count: int, batch: Tensor) -> Tensor:
        return (pca.encode(batch) / pca.spread)[:, :count]

    def auc(embed: Callable[[Tensor], Tensor]) -> float:
        return verification_scores(similarities(val.embed(embed), val.pairs), val.pairs, None)["roc_auc"]

    return max((partial(whitened, count) for count in COMPONENTS), key=auc)


def summary(results: dict[str, Any], module: MetricModule) -> Summary:
    test, columns = results["test"], {"model": results["test"], "eigenfaces": results["baseline"]}
    if "pretrained" in results:
        columns["before training"] = results["pretrained"]
    shares = ("accuracy", "accuracy_10fold", "eer", *(key for key in test if key.startswith("tar_")), "recall_at_1")
    of_what = "items with changed views of themselves" if module.trials["test"].has_views else "unseen identities"
    return Summary(
        columns,
        rows={**dict.fromkeys(shares, ".1%"), "roc_auc": ".3f", "map": ".3f"},
        notes=[f"From {test['pairs']:,} pairs of {of_what}. The folds spread by {test['accuracy_10fold_std']:.1%}."],
        headline=("accuracy_10fold", 1),
        commands=[
            ("verify", "INPUT", "INPUT"),
            ("search", "DATA", "INPUT"),
            ("embed", "INPUT", "-o", "embeddings.npz"),
        ],
    )
