"""Numbers, categories, booleans, dates and gaps, in every task that takes vectors."""

import signal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ladle
from tests.support import assert_same_run, cli, exported, results, table

QUICK = ["net.width=32", "data.batch_size=64", "optim.lr=0.01"]


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    """An order is late if two of these hold: it goes by sea, it is placed at a weekend, its weight is not known."""
    random, count = np.random.default_rng(0), 600
    frame = pd.DataFrame(
        {
            "OrderId": random.permutation(count),
            "customer": [f"Customer {number}" for number in range(count)],
            "route": random.choice(["sea", "air", "rail"], count),
            "placed": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, count), "D"),
            "weight": np.where(random.random(count) < 0.4, np.nan, random.uniform(1, 50, count).round(1)),
            "gift": random.random(count) < 0.5,
        }
    )
    causes = (frame.route == "sea").astype(int) + (frame.placed.dt.day_of_week > 4) + frame.weight.isna()
    frame["label"] = np.where(causes >= 2, "late", "on time")
    frame.to_csv(file := tmp_path_factory.mktemp("orders") / "orders.csv", index=False)
    return file


@pytest.fixture(scope="module")
def run(orders):
    return ladle.train("classifier", orders, [*QUICK, "trainer.max_steps=300", f"run.dir={orders.parent}/run"])


def test_every_kind_of_column_is_used(run):
    assert [(column.name, column.kind) for column in run.model.codec.columns] == [
        ("route", "category"),
        ("placed", "date"),
        ("weight", "number"),
        ("gift", "number"),
    ]
    assert run.results["test"]["accuracy"] > 0.95
    assert run.results["baseline"]["name"] == "trees"


def test_what_is_left_out_is_named(orders):
    said = cli("inspect", orders).err
    assert "ids (OrderId)" in said
    assert "differ from row to row (customer)" in said


def test_the_report_says_which_columns_matter(run):
    section = (run.dir / "report.html").read_text().partition("Which columns matter")[2]
    assert all(0 < section.index(name) < section.index(">gift<") for name in (">route<", ">placed<", ">weight<"))


def test_gaps_and_new_categories_are_answered(run):
    Path("new.csv").write_text("gift,weight,placed,route\n,,2024-06-01,sea\nTrue,5,,drone\nFalse,5,soon,air\n")
    outcome = cli("predict", run.dir, "new.csv")
    assert [row["label"] for row in outcome.rows] == ["late", "on time", "on time"]
    assert "1 cell such as 'soon' in placed" in outcome.err
    assert "'drone' in route" in outcome.err


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.lists(st.integers(0, 599), min_size=1, max_size=5), st.permutations(range(7)))
def test_a_prediction_depends_on_no_other_row_and_on_no_format(run, orders, rows, order):
    whole = run.model.predict(orders, probs=True).probs[rows]
    frame = pd.read_csv(orders, parse_dates=["placed"]).iloc[rows, order]
    frame.to_csv("some.csv", index=False)
    for some in ("some.csv", frame, pl.from_pandas(frame)):
        np.testing.assert_allclose(run.model.predict(some, probs=True).probs, whole, atol=1e-5)


def test_onnx_takes_rows_as_they_are_stored(run):
    session, about = exported(run.dir)
    assert "air" in str(about)
    Path("new.csv").write_text("route,placed,weight,gift\nsea,1970-01-03,,True\ndrone,2024-01-01,7,False\n")
    rows = np.array([[2, 2, np.nan, 1], [-1, 19723, 7, 0]], np.float32)
    np.testing.assert_allclose(session(input=rows)["probs"], run.model.predict("new.csv", probs=True).probs, atol=1e-4)


def test_statistics_and_categories_come_from_the_training_split():
    frame = pd.DataFrame({"size": [1.0, 2, 3, None] * 5, "town": ["a", "b"] * 10, "label": ["x", "y"] * 10})
    test = frame.assign(size=900.0, town="c")
    codec = ladle.train("classifier", {"train": frame, "val": test, "test": test}, ["trainer.max_steps=1"]).model.codec
    assert (codec.medians[0], codec.mean[0], codec.categories[1]) == (2, 2, ("a", "b"))


def test_a_column_that_gives_the_label_away(orders):
    frame = pd.read_csv(orders)
    frame.assign(refund=np.where(frame.label == "late", 20 + frame.OrderId % 7, 0)).to_csv("leaky.csv", index=False)
    for file, is_leaky in (("leaky.csv", True), (orders, False)):
        said = cli("train", "recipe=classifier", f"data.path={file}", "trainer.max_steps=1", "callbacks=minimal").err
        assert ("told from a single column" in said) == ("single column: refund." in said) == is_leaky


def test_a_resume_is_exact(orders, signal_after):
    command = ["train", "recipe=classifier", f"data.path={orders}", *QUICK, "trainer.max_steps=12"]
    cli(*command, "run.dir=whole")
    signal_after(5)
    cli(*command, "run.dir=stopped", code=128 + signal.SIGTERM)
    cli("resume", "stopped")
    assert_same_run("whole", "stopped")


def test_a_regressor(orders):
    frame = pd.read_csv(orders).drop(columns="label")
    frame["price"] = frame.route.map({"sea": 10, "air": 90, "rail": 40}) + frame.weight.fillna(0)
    found = ladle.train("regressor", frame, [*QUICK, "data.label=price", "trainer.max_steps=150"]).results
    assert min(found["test"]["r2"], found["baseline"]["r2"]) > 0.95


def test_an_autoencoder_gives_rows_back(orders):
    cli("train", "recipe=autoencoder", f"data.path={orders}", "run.dir=run", "trainer.max_steps=150")
    cli("reconstruct", "run", orders, "-o", "back.csv")
    assert np.mean([a["route"] == b["route"] for a, b in zip(table("back.csv"), table(orders), strict=True)]) > 0.9


def test_a_gan_makes_rows(orders):
    cli("train", "recipe=gan", f"data.path={orders}", "run.dir=run", "trainer.max_steps=4")
    cli("sample", "run", "-n", "20", "-o", "made.csv")
    made = pd.read_csv("made.csv", parse_dates=["placed"])
    assert (list(made), len(made)) == (["route", "placed", "weight", "gift"], 20)
    assert set(made.route) <= {"sea", "air", "rail"}


def test_a_metric(orders):
    frame = pd.read_csv(orders)
    frame.assign(label=frame.route + (frame.placed.str[5:7])).to_csv("kinds.csv", index=False)
    cli("train", "recipe=metric", "data.path=kinds.csv", "run.dir=run", "trainer.max_steps=4")
    assert len(ladle.load("run").embed(orders)) == sum(results("run")["counts"].values()) == 600
