from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

import ladle
from ladle.data.splits.folds import draw_folds
from ladle.evaluation import probe
from ladle.learners.linear import ngram_matrix
from tests.support import blobs, cli, refusal, results, reviews, table, write_table


@pytest.fixture
def hub(hub_model):
    return lambda name: ["net=hub", f"net.name={hub_model(name)}", "callbacks=minimal"]


def test_the_saved_head_is_logistic_regression_on_training_and_validation_items(people, hub, monkeypatch):
    monkeypatch.setattr("ladle.inference.features.has_bf16", lambda device: False)
    run = ladle.train("classifier", people, [*hub("vit"), "optim.penalty=0.5"])
    rows = table(run.dir / "splits.csv")
    features, labels = run.model.embed([people / row["input"] for row in rows]), np.array([r["label"] for r in rows])
    seen = np.array([row["split"] != "test" for row in rows])
    features = features - features[seen].mean(axis=0)
    features /= np.sqrt((features[seen] ** 2).sum(axis=1).mean())
    expected = LogisticRegression(C=2, tol=1e-8).fit(features[seen], labels[seen]).predict_proba(features)
    found = run.model.predict([people / row["input"] for row in rows], probs=True).probs
    uncalibrated = found.astype(float) ** run.model.target.temperature
    np.testing.assert_allclose(uncalibrated / uncalibrated.sum(axis=1, keepdims=True), expected, atol=2e-3)
    assert run.results["head"] == {"penalty": 0.5, "share": 0, "items": seen.sum()}


def test_test_labels_change_nothing(hub):
    texts, labels = reviews(120)
    split = ["train"] * 80 + ["test"] * 40
    for name, tested in (("right", labels[80:]), ("wrong", labels[80:][::-1])):
        write_table(f"{name}.csv", text=texts, label=labels[:80] + tested, split=split)
        cli("train", "recipe=classifier", f"data.path={name}.csv", f"run.dir={name}", *hub("bert"))
    assert len({Path(run, "model/weights.safetensors").read_bytes() for run in ("right", "wrong")}) == 1
    assert (results("right")["test"]["accuracy"], results("wrong")["test"]["accuracy"]) == (1, 0)


def tuning(matrices, labels):
    folds, truth = draw_folds(labels, np.arange(len(labels)), 5, 0), torch.from_numpy(labels)
    return probe.tune(
        matrices, lambda some: lambda scores: F.cross_entropy(scores, truth[some]), folds, torch.zeros(2), None
    )


def test_noise_gets_a_strong_penalty_and_no_share():
    signal, labels = blobs([50, 50], spread=0.5)
    signal, noise = (probe.standardised(x)[0] for x in (torch.from_numpy(signal), torch.randn(100, 300)))
    assert tuning([noise], labels).penalty >= 1 > 0.01 > tuning([signal], labels).penalty
    assert tuning([signal, csr_array(noise.numpy())], labels).share == 0
    assert tuning([noise, csr_array(signal.numpy())], labels).share > 0.5


def test_ngrams_are_tfidf(hub_model, texts):
    net = {"source": "hub", "name": str(hub_model("bert")), "ngrams": True}
    data = ladle.ClassifierDataModule(texts, net=net)
    (module := ladle.ClassifierModule(data.spec, net=net)).attach(data)
    rows, ngrams = data.dataset.rows("train"), module.net.ngrams
    ids = [[token for token in text if token >= 0] for text in data.dataset.inputs(rows).tolist()]
    grams = [[*text, *pairwise(text)] for text in ids]
    common = [gram for gram in set().union(*grams) if sum(gram in text for text in grams) >= 5]
    counts = [[text.count(gram) for gram in common] for text in grams]
    expected, found = (
        TfidfTransformer(sublinear_tf=True).fit_transform(counts),
        ngram_matrix(ngrams, data.dataset, rows),
    )
    np.testing.assert_allclose((found @ found.T).toarray(), (expected @ expected.T).toarray(), atol=1e-5)
    torch.nn.init.normal_(ngrams.head)
    np.testing.assert_allclose(
        ngrams(data.dataset.inputs(rows)).detach(), found @ ngrams.head.detach().numpy(), atol=1e-4
    )


def test_settings_of_gradient_descent_bring_it_back(colours, hub):
    command = "train", "recipe=classifier", f"data.path={colours}"
    for setting, optim in (
        ("seed=1", "lbfgs"),
        ("optim.lr=0.1", "adamw"),
        ("optim=sgd", "sgd"),
        ("net.frozen=false", "adamw"),
    ):
        assert f"name: {optim}" in cli(*command, *hub("vit"), setting, "--cfg", "job", "-p", "optim").out
    assert "head of a frozen encoder" in refusal(*command, "optim=lbfgs")


@pytest.mark.slow
def test_a_second_device_does_not_change_the_head(texts, hub):
    for devices in (1, 2):
        cli(
            "train",
            "recipe=classifier",
            f"data.path={texts}",
            f"run.dir={devices}",
            f"trainer.devices={devices}",
            *hub("bert"),
        )
    assert len({Path(run, "model/weights.safetensors").read_bytes() for run in "12"}) == 1
    assert results("1")["test"] == results("2")["test"]


def test_many_rare_tags_are_not_left_at_their_prior():
    random = np.random.default_rng(0)
    tags = np.eye(80)[np.arange(400) % 80]
    features = torch.from_numpy(tags @ random.normal(size=(80, 64)) + random.normal(0, 0.5, (400, 64))).float()
    truth, prior = torch.from_numpy(tags).float(), torch.full([80], 1 / 80).logit()

    def loss_of(places):
        return lambda scores: torch.nn.functional.binary_cross_entropy_with_logits(scores, truth[places])

    tuning = probe.tune([probe.standardised(features)[0]], loss_of, np.arange(400) // 80, prior, None)
    assert tuning.loss < 0.3 * loss_of(np.arange(400))(prior.expand(400, 80))


def test_the_solver_takes_no_scheduler(hub_model, colours):
    words = (
        "net=hub",
        f"net.name={hub_model('vit')}",
        "optim=lbfgs",
        "schedule._target_=torch.optim.lr_scheduler.LinearLR",
    )
    assert "no effect" in refusal("train", "recipe=classifier", f"data.path={colours}", *words)
