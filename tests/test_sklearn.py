import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from ladle.runs import lifecycle
from ladle.sklearn import Classifier, Regressor
from tests.support import blobs, reviews


@pytest.fixture(autouse=True)
def _leaves_nothing(tmp_path_factory, monkeypatch, capsys):
    scratch, cache = tmp_path_factory.mktemp("scratch"), tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    monkeypatch.setitem(os.environ, "LADLE_CACHE", str(cache))
    yield
    assert [*Path().iterdir(), *scratch.glob("ladle*"), *filter(Path.is_file, cache.rglob("*"))] == []
    assert not capsys.readouterr().out


@pytest.fixture
def homes():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"size": random.uniform(1, 3, 200), "town": random.choice(["Ely", "Rye"], 200)})
    price = 100 * frame["size"] + 50 * (frame.town == "Ely") + random.normal(0, 5, 200)
    frame.loc[[3, 9], "size"] = np.nan
    return frame.set_axis(random.permutation(200) + 1000), price.to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Classifier, Regressor])
@pytest.mark.filterwarnings("ignore:Skipping check check_array_api_input")
def test_the_estimator_checks(kind):
    outcomes = check_estimator(kind(net="linear"))
    # scikit-learn skips this one by itself unless SCIPY_ARRAY_API is set. Ladle claims no support for that API.
    assert {one["check_name"] for one in outcomes if one["status"] != "passed"} <= {"check_array_api_input"}


def test_an_array_in_a_pipeline_under_cross_validation():
    values, labels = blobs([40, 40, 40])
    pipeline = make_pipeline(StandardScaler(), Classifier(net="trees"))
    names = np.array([10, 2, -1])[labels]
    assert cross_val_score(pipeline, values, names, cv=2).min() > 0.85
    fitted = clone(pipeline).fit(values, names)
    assert (fitted.classes_[fitted.predict_proba(values).argmax(axis=1)] == names).mean() > 0.9


@pytest.mark.parametrize("form", [lambda frame: frame, lambda frame: pl.DataFrame(frame.to_dict("list")), np.asarray])
def test_a_table_with_words_and_gaps(homes, form):
    frame, price = homes
    fitted = Regressor(net="linear").fit(form(frame[:150]), price[:150])
    (low, high), new = fitted.predict_interval(form(frame[150:])), form(frame[150:])
    assert fitted.score(new, price[150:]) > 0.95
    assert ((low < price[150:]) & (price[150:] < high)).mean() > 0.7
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(new), fitted.predict(new))


def test_the_race_picks_the_net_and_no_row_is_kept_for_a_test(homes, monkeypatch):
    frame, price = homes
    counts, real = [], lifecycle.fit
    monkeypatch.setattr("ladle.runs.lifecycle.fit", lambda job: counts.append(job.data.dataset.counts()) or real(job))
    assert Classifier().fit(frame, price > 220).score(frame, price > 220) > 0.9
    assert [(one["train"] + one["val"], one["test"]) for one in counts] == [(200, 0)]


def test_a_text_is_never_a_path(hub_model):
    texts, labels = reviews(120)
    fitted = Classifier(net="hub", overrides={"net.name": str(hub_model("bert"))}).fit(texts, labels)
    assert fitted.predict(["the food was great", "awful food"]).tolist() == ["good", "bad"]
    assert len(fitted.predict(["see notes.txt", "notes.txt", "."])) == 3


def test_mistakes_are_value_errors_that_name_the_cause():
    values, labels = blobs([20, 20])
    with pytest.raises(ValueError, match="Did you mean"):
        Classifier(net="tree").fit(values, labels)
    with pytest.raises(ValueError, match="no rows"):
        Classifier(net="linear").fit(pd.DataFrame(values), labels).predict(pd.DataFrame(values)[:0])


def test_gaps_may_come_only_after_the_fit():
    values, labels = blobs([20, 20])
    fitted = Classifier(net="linear").fit(values, labels)
    values[1, 3], values[2] = np.nan, np.nan
    assert fitted.score(values, labels) > 0.9


@pytest.mark.parametrize("name", ["label", "class", "customer_id", "group", "split", "year"])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_every_column_is_an_input_whatever_it_is_called(name, capsys):
    frame = pd.DataFrame({name: np.arange(80), "noise": np.random.default_rng(0).normal(size=80)})
    frame["who"] = [f"Person {chr(65 + row % 26)}{chr(97 + row // 26)}" for row in range(80)]
    fitted = Regressor(net="linear").fit(frame, 3 * frame[name])
    assert min(fitted.score(frame, 3 * frame[name]), fitted.score(frame.to_numpy(), 3 * frame[name])) > 0.99
    assert "Leaving out who" in capsys.readouterr().err
