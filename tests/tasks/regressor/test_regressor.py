import json
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import ladle
from ladle.data import Values
from tests.support import checkpoint, cli, exported, refusal, reviews, table, write_table

QUICK = ["net=mlp", "trainer.max_steps=200", "trainer.val_every=100steps", "net.width=32", "optim.lr=0.01"]


def houses(count, seed=0):
    """Inputs, a skewed price in whole numbers that is a curve of them, and a temperature that is a line."""
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(count, 3)).round(3)
    price = np.round(2e5 * np.exp(0.6 * inputs[:, 0] + 0.4 * np.abs(inputs[:, 1]) + random.normal(0, 0.1, count)), -3)
    return inputs, price.astype(int), (5 * inputs[:, 2] - 20 + random.normal(0, 1, count)).round(2)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    inputs, price, temperature = houses(2000)
    columns = {"a": inputs[:, 0], "price": price, "b": inputs[:, 1], "c": inputs[:, 2], "temperature": temperature}
    return write_table(tmp_path_factory.mktemp("houses") / "houses.csv", **columns)


@pytest.fixture(scope="module")
def run(data):
    return ladle.train(
        "regressor", data, [*QUICK, "data.input=a,b,c", "data.label=price", f"run.dir={data.parent}/one"]
    )


@pytest.fixture(scope="module")
def several(data):
    return ladle.train("regressor", data, [*QUICK, "data.label=price,temperature", f"run.dir={data.parent}/several"])


def in_split(run, split):
    return np.array([row["split"] == split for row in table(run.dir / "splits.csv")])


def test_the_scores_are_those_of_predict_in_the_targets_own_units(run, data):
    rows, tested, test = cli("predict", run.dir, data).rows, in_split(run, "test"), run.results["test"]
    assert list(rows[0]) == ["input", "prediction", "low", "high", "error"]
    prediction, low, high = (
        np.array([float(row[key]) for row in rows])[tested] for key in ("prediction", "low", "high")
    )
    true = houses(2000)[1][tested]
    assert test["rmse"] == pytest.approx(metrics.root_mean_squared_error(true, prediction), rel=1e-4)
    assert test["mae"] == pytest.approx(metrics.mean_absolute_error(true, prediction), rel=1e-4)
    assert test["r2"] == pytest.approx(metrics.r2_score(true, prediction), abs=1e-4)
    assert test["coverage"] == ((low <= true) & (true <= high)).mean()
    assert cli("eval", run.dir, data).json == test
    assert not any("e+" in row["high"] for row in rows)


def test_a_skewed_target_is_predicted_in_proportion_and_without_bias(run):
    inputs, price, _ = houses(4000, seed=1)
    found, cheap = run.model.predict(inputs), price < np.quantile(price, 0.1)
    assert run.results["test"]["rmse"] < run.results["baseline"]["rmse"]
    assert np.median(np.abs(found.prediction / price - 1)[cheap]) < 0.15
    assert found.prediction.mean() == pytest.approx(price.mean(), rel=0.03)
    inside = (found.low <= price) & (price <= found.high)
    assert (inside.mean(), inside[price > np.quantile(price, 0.8)].mean()) == pytest.approx((0.9, 0.9), abs=0.06)
    assert 0 < run.model.predict(1e6 * np.vstack([np.eye(3), -np.eye(3)])).prediction.min() <= 2 * price.max()


def test_a_target_that_is_mostly_zero():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(3000, 2))
    claims = random.poisson(0.3 * np.exp(inputs[:, 0])) * 1000
    found = ladle.train("regressor", (inputs, claims), QUICK).model.predict(inputs)
    assert found.prediction.mean() == pytest.approx(claims.mean(), rel=0.15)
    assert (found.low == 0).all()


@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize("count", [19, 200])
def test_intervals_cover_nine_in_ten_new_items(count, skewed):
    torch.manual_seed(0)
    values, ones, covered = Values(("y",), least=(-1,), skewed=(skewed,)), torch.ones(count + 100, 1), []
    for truth in torch.randn(400, count + 100, 1).exp():
        low, high = map(torch.from_numpy, values.calibrated(ones[:count], truth[:count]).interval(ones[count:]))
        covered.append(((low <= truth[count:]) & (truth[count:] <= high)).float().mean())
    assert np.mean(covered) == pytest.approx(0.9, abs=0.012)


def test_nothing_is_fitted_on_the_test(run, data):
    price, target = houses(2000)[1], run.model.target
    assert target.means[0] == pytest.approx(price[in_split(run, "train")].mean())
    ratios = (price / run.model.predict(data).prediction)[in_split(run, "val")]
    assert all(np.isclose(ratios, end, rtol=1e-5).any() for end in (*target.below, *target.above))


def test_a_head_with_one_output_decays(run):
    groups = {group["name"]: group for group in checkpoint(run.dir)["optimizer_states"][0]["param_groups"]}
    assert (groups["head"]["weight_decay"], len(groups["head"]["params"])) == (0.01, 1)


def test_several_targets_each_get_their_columns_and_scores(several, data):
    Path("new.csv").write_text("c,b,a\n,,\n1,0,0\n")
    bad, good = cli("predict", several.dir, "new.csv", code=1).rows
    ends = [f"{name}_{part}" for name in ("price", "temperature") for part in ("prediction", "low", "high")]
    assert list(good) == ["input", *ends, "error"]
    assert float(good["temperature_prediction"]) == pytest.approx(-15, abs=1)
    assert (bad["price_low"], bad["error"]) == ("", "it is blank")

    test, (inputs, _, temperature) = several.results["test"], houses(2000)
    assert all(own["r2"] > 0.85 for own in test["per_target"].values())
    assert test["r2"] == pytest.approx(np.mean([own["r2"] for own in test["per_target"].values()]))
    assert several.model.eval(data) == test
    trained, tested = in_split(several, "train"), in_split(several, "test")
    trees = HistGradientBoostingRegressor().fit(inputs[trained], temperature[trained])
    expected = trees.score(inputs[tested], temperature[tested])
    assert several.results["baseline"]["per_target"]["temperature"]["r2"] == pytest.approx(expected, abs=0.002)


def test_the_baseline_for_arrays_is_linear():
    inputs, _, temperature = houses(500)
    run = ladle.train("regressor", (inputs, temperature), ["trainer.max_steps=1"])
    trained, tested = in_split(run, "train"), in_split(run, "test")
    linear = LinearRegression().fit(inputs[trained], temperature[trained]).score(inputs[tested], temperature[tested])
    assert run.results["baseline"]["r2"] == pytest.approx(linear, abs=0.01)


def test_onnx_gives_the_intervals_too(several):
    (session, about), inputs = exported(several.dir), houses(7)[0].astype(np.float32)
    found, expected = session(input=inputs), several.model.predict(inputs)
    assert about["target"]["names"] == ["price", "temperature"]
    for part in ("prediction", "low", "high"):
        np.testing.assert_allclose(
            found[part].T, [expected[f"{name}_{part}"] for name in about["target"]["names"]], rtol=1e-4
        )


def test_images_with_numbers_in_an_array():
    random = np.random.default_rng(0)
    brightness = random.uniform(50, 200, (200, 3))
    images = (brightness[:, None, None] + random.normal(0, 20, (200, 8, 8, 3))).clip(0, 255).astype(np.uint8)
    run = ladle.train("regressor", (images, brightness), ["trainer.max_steps=40", "net.width=8"])
    assert run.results["test"]["r2"] > 0.8
    assert list(run.results["test"]["per_target"]) == ["y0", "y1", "y2"]


def test_photos_through_a_frozen_backbone(colours, backbone, capsys):
    files = sorted(colours.glob("*/*.png"))
    path = write_table("photos.csv", image=files, redness=[float(file.parent.name == "red") for file in files])
    assert ladle.train("regressor", path, [*backbone[1], "trainer.max_steps=60"]).results["test"]["r2"] > 0.5
    assert "features are computed once" in capsys.readouterr().err


def test_sounds_in_folders_named_by_their_number(sounds):
    assert ladle.train("regressor", sounds, ["trainer.max_steps=40", "net.width=4"]).results["test"]["r2"] > 0.8


def test_texts():
    texts, labels = reviews(200)
    path = write_table("reviews.csv", review=texts, stars=[4.5 if label == "good" else 1.5 for label in labels])
    run = ladle.train("regressor", path, ["trainer.max_steps=40", "net=text_conv", "net.width=16", "optim.lr=0.03"])
    assert run.results["baseline"]["name"] == "tfidf"
    assert run.model.predict(["great food", "外卖 太慢"]).prediction == pytest.approx([4.5, 1.5], abs=1)


def test_a_table_with_no_header_is_predicted_with_or_without_its_labels():
    inputs, _, temperature = houses(60)
    np.savetxt("data.csv", np.column_stack([temperature, inputs]), "%.3f", ",")
    np.savetxt("new.csv", inputs, "%.3f", ",")
    model = ladle.train("regressor", "data.csv", ["data.label=1", "trainer.max_steps=3"]).model
    for path in ("data.csv", "new.csv"):
        np.testing.assert_allclose(model.predict(path).prediction, model.predict(inputs).prediction, rtol=1e-5)


def test_gaps_are_named():
    inputs, _, temperature = houses(60)
    write_table("data.csv", a=inputs[:, 0], target=["", "NA", "ask us", "inf", *temperature[4:]])
    said = cli("train", "recipe=regressor", "data.path=data.csv", "trainer.max_steps=1").err
    assert "Skipping 4 items with no label: row 1, row 2, row 3" in said


def test_what_cannot_be_regressed_is_refused(colours, run, data):
    command = "train", "recipe=regressor"
    assert "such as blue, green, red" in refusal(*command, f"data.path={colours}")
    assert "Set data.label to one of the columns of houses.csv: a, price" in refusal(*command, f"data.path={data}")
    write_table("flat.csv", a=np.arange(30) / 7, target=[5] * 30)
    assert "the same target" in refusal(*command, "data.path=flat.csv")
    assert "--probs is for classifiers" in refusal("predict", run.dir, data, "--probs")


def test_the_classifier_refuses_prices_in_whole_numbers(data):
    command = "train", "recipe=classifier", f"data.path={data}", "data.label=price", "trainer.max_steps=1"
    assert "Use recipe=regressor" in refusal(*command)
    assert not Path("runs").exists()
    cli(*command, "data.force_labels=true", "run.dir=run")
    assert len(json.loads(Path("run/model/model.json").read_text())["spec"]["classes"]) == len(set(houses(2000)[1]))
    assert "amounts, for recipe=regressor" in cli("inspect", data, "--label", "price").err


@pytest.mark.filterwarnings("ignore")
def test_under_a_plain_trainer():
    inputs, _, temperature = houses(300)
    data = ladle.RegressorDataModule((inputs, temperature))
    trainer = pl.Trainer(max_epochs=10, logger=False)
    trainer.fit(ladle.RegressorModule(data.spec), data)
    again = ladle.RegressorModule.load_from_checkpoint(trainer.checkpoint_callback.best_model_path, weights_only=True)
    assert trainer.test(again, data)[0]["test/r2"] > 0.9
