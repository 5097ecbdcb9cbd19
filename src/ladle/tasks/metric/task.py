"""The metric task: an embedding is calibrated, and set beside eigenfaces and beside its backbone before training."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.core import Task
from ladle.data import Classes, Dataset, by_class
from ladle.evaluation import intervals
from ladle.evaluation.linear import MOST_ITEMS, linear_view
from ladle.evaluation.pca import Pca
from ladle.files import Json
from ladle.inference import Scores
from ladle.report import Figure, Summary
from ladle.tasks.metric.calibration import Calibration
from ladle.tasks.metric.data import MetricDataModule
from ladle.tasks.metric.figures import figures, figures_from
from ladle.tasks.metric.identities import Identities
from ladle.tasks.metric.model import MetricModel
from ladle.tasks.metric.module import MetricModule
from ladle.tasks.metric.net import MetricNet
from ladle.tasks.metric.pair_files import write_pairs
from ladle.tasks.metric.scores import best_threshold, similarities, verification_scores
from ladle.tasks.metric.trial import Trial

TRAIN_SAMPLE = 200
OVERFIT_GAP = 0.1
COMPONENTS = (16, 32, 64, 128, 256)


def calibrate(model: MetricModel, module: MetricModule) -> MetricModel:
    val = module.trials["val"]
    calibration = Calibration.of(val, _embeddings(model, _features(model, module, val)))
    settings = {"calibration": asdict(calibration), "pair_seed": module.data.settings.split_seed}
    # The names of the training identities serve no verb, so they do not travel with the model.
    return model.with_card(replace(model.card, spec=replace(model.spec, target=Classes()), settings=settings))


def conclude(model: MetricModel, module: MetricModule, run: Path) -> tuple[Json, list[Figure]]:
    val, test, encoder = module.trials["val"], module.trials["test"], module.net.encoder
    if not test.has_views:
        write_pairs(run / "pairs.csv", test.pairs, [test.data.index.names[row] for row in test.rows])

    embeddings = _embeddings(model, features := _features(model, module, test))
    scores = test.scores(embeddings, model.threshold)
    results = {
        "test": scores,
        "interval": intervals.named("accuracy_10fold", intervals.of_share(scores["accuracy_10fold"], scores["pairs"])),
        "train": _on_training_identities(model, module),
        "labelled": not test.has_views,
        "baseline": _baseline(*(replace(trial, data=trial.data.plain) for trial in (val, test))),
    }
    if encoder.pretrained and encoder.frozen:
        results["pretrained"] = _scores(val, _features(model, module, val), test, features)
    elif encoder.pretrained:
        backbone = MetricNet(module.spec, module.hparams["net"]).encoder.to(model.device).eval()
        results["pretrained"] = _scores_of(partial(model.apply, backbone.pooled), val, test)
    return results, figures_from(similarities(embeddings, test.pairs), test, model.threshold)


def _features(model: MetricModel, module: MetricModule, trial: Trial) -> Tensor:
    """The encoder's, from the cache where training has left them there."""
    if (cached := module.data.features) is not None and cached.has(trial.rows):
        return torch.from_numpy(cached.of(trial.rows))
    return trial.apply(partial(model.apply, model.net.encoder.pooled))


def _embeddings(model: MetricModel, features: Tensor) -> Tensor:
    return F.normalize(model.apply(model.net.from_features, features))


def _on_training_identities(model: MetricModel, module: MetricModule) -> Scores:
    """On a few items of a few identities, each item from another group. There may be too few of those to score."""
    data = module.data.dataset
    rows = data.sample("train", TRAIN_SAMPLE)
    if data.spec.classes:
        rows = data.rows("train")
        rows = rows[np.unique(Identities.of(data, rows).group, return_index=True)[1]]
        people = [own[:4] for own in by_class(rows, data.targets) if len(own) > 1][: TRAIN_SAMPLE // 4]
        rows = np.concatenate(people) if len(people) > 1 else rows[:0]
    if len(rows) < 2:
        return {}
    trial = Trial.of(replace(data, splits=np.where(np.isin(np.arange(len(data.index)), rows), "train", "")), "train", 0)
    return {"roc_auc": _auc(trial, _embeddings(model, _features(model, module, trial)))}


def _auc(trial: Trial, embeddings: Tensor) -> float:
    return verification_scores(similarities(embeddings, trial.pairs), trial.pairs, None)["roc_auc"]


def _scores_of(embed: Callable[[Tensor], Tensor], val: Trial, test: Trial) -> Scores:
    return _scores(val, val.apply(embed), test, test.apply(embed))


def _scores(val: Trial, on_val: Tensor, test: Trial, on_test: Tensor) -> Scores:
    threshold = best_threshold(similarities(F.normalize(on_val), val.pairs), val.pairs.same)
    return test.scores(F.normalize(on_test), threshold)


def _baseline(val: Trial, test: Trial) -> Scores:
    if val.data.codec.layout == "tokens":
        return {"name": "tfidf", **_scores_of(_latent_semantics(val.data), val, test)}
    return {"name": "eigenfaces", **_scores_of(_eigenfaces(val), val, test)}


def _latent_semantics(data: Dataset) -> Callable[[Tensor], Tensor]:
    """TF-IDF, along its principal directions."""
    from sklearn.utils.extmath import randomized_svd

    view = linear_view(data)
    train = view.transformer.fit_transform(view.features(data.sample("train", MOST_ITEMS)))
    directions = randomized_svd(train, max(COMPONENTS), n_iter=2, random_state=0)[2].T
    return lambda batch: torch.from_numpy(view.transformer.transform(data.codec.to_array(batch)) @ directions)


def _eigenfaces(val: Trial) -> Callable[[Tensor], Tensor]:
    """Whitened PCA, with the number of components that does best on validation pairs."""
    pca = Pca.fit(val.data, max(COMPONENTS))

    def whitened(count: int, batch: Tensor) -> Tensor:
        return (pca.encode(batch) / pca.spread)[:, :count]

    return max((partial(whitened, count) for count in COMPONENTS), key=lambda embed: _auc(val, val.embed(embed)))


def summary(results: Json) -> Summary:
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
        notes=[f"From {test['pairs']:,} pairs of {of_what}. The folds spread by {test['accuracy_10fold_std']:.1%}."],
        doubts=[overfitted] if trained > test["roc_auc"] + OVERFIT_GAP else [],
        headline=("accuracy_10fold", 1),
        commands=[
            ("verify", "INPUT", "OTHER"),
            ("search", "DATA", "INPUT"),
            ("embed", "INPUT", "-o", "embeddings.npz"),
        ],
    )


TASK = Task(MetricModule, MetricDataModule, MetricModel, conclude, summary, figures, calibrate)
