"""With no flags, a run's score is what new data will get."""

import json
import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest

import ladle
from tests.support import cli, exported, refusal, results, table, write_table

QUICK = ("net=mlp", "net.width=32", "optim.lr=0.01", "trainer.min_steps=0", "callbacks=minimal")


def train(recipe, data, *overrides, run="run", code=0):
    return cli("train", f"recipe={recipe}", f"data.path={data}", f"run.dir={run}", *QUICK, *overrides, code=code)


def splits(run="run"):
    return np.array([row["split"] for row in table(f"{run}/splits.csv")])


def columns(run="run"):
    return [column.name for column in ladle.load(run).codec.columns]


def days(count, start=0, each=1):
    return [date(2023, 1, 1) + timedelta(start + number // each) for number in range(count)]


def visits(path, name, spell, seed=0):
    """Each person has a level that `trait` tells by heart, and that says nothing of other people."""
    random, who = np.random.default_rng(seed), np.arange(30).repeat(8)
    trait, level = random.normal(size=(2, 30))[:, who]
    write_table(path, **{name: [*map(spell, who)]}, trait=trait, noise=random.normal(size=240), target=level)
    return who


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("patient_id", lambda n: 1000 + 7 * n),
        ("CustomerID", "C{:04}".format),
        ("subject#", lambda n: n + 1),
        ("Speaker", lambda n: "abcdef"[n % 6] + "uvwxy"[n // 6]),
        ("code", "P{:03}".format),
        ("who", "user{}@example.com".format),
        ("unit", lambda n: n + 1),
    ],
)
def test_a_thing_that_recurs_is_the_group_and_no_feature(name, spell):
    who = visits("t.csv", name, spell)
    assert "data.group=none" in train("regressor", "t.csv", "trainer.max_steps=2").err
    assert len(set(zip(who, splits(), strict=True))) == 30
    assert columns() == ["trait", "noise"]


@pytest.mark.parametrize(
    ("name", "spell", "overrides"),
    [
        ("town", lambda n: "abcdef"[n % 6] + "uvwxy"[n // 6], []),
        ("product_type", "T{}".format, []),
        ("store_id", lambda n: n + 1, []),
        ("patient_id", lambda n: 1000 + 7 * n, ["data.group=none"]),
    ],
)
def test_a_category_stays_one(name, spell, overrides):
    who = visits("t.csv", name, spell)
    train("regressor", "t.csv", "trainer.max_steps=2", *overrides)
    assert len(set(zip(who, splits(), strict=True))) > 45
    assert ladle.load("run").codec.columns[0].kind == "category"


def test_the_claim_holds_for_new_patients():
    visits("t.csv", "patient", "P{}".format)
    visits("new.csv", "patient", "Q{}".format, seed=1)
    train("regressor", "t.csv", "trainer.max_steps=150")
    new = cli("eval", "run", "new.csv").json
    assert new["rmse"] < results("run")["interval"]["high"]
    assert new["coverage"] > 0.85


def test_a_test_that_is_given_for_the_same_patients_is_for_them():
    who = np.arange(30).repeat(8)
    x = np.random.default_rng(0).normal(size=240)
    write_table("t.csv", patient=who, x=x, target=who % 3 + x, split=(["train"] * 6 + ["test"] * 2) * 30)
    assert "the same patient again" in train("regressor", "t.csv", "trainer.max_steps=2").err
    assert results("run")["counts"]["test"] == 60


def history(path, name="date", count=200, start=0):
    x = np.random.default_rng(start).normal(size=count)
    order = np.random.default_rng(0).permutation(count)
    when, target = np.array(days(count, start))[order], (x + (start + np.arange(count) > 170) * 4)[order]
    write_table(path, **{name: when}, x=x[order], target=target)
    return order


def test_a_history_is_tested_on_its_latest_rows_and_the_saved_model_learns_from_them():
    order = history("t.csv")
    assert "data.time=none" in train("regressor", "t.csv", "trainer.max_steps=150").err
    in_time = splits()[order.argsort()].tolist()
    assert in_time == sorted(in_time, key=["train", "val", "test"].index)
    claimed = results("run")
    assert claimed["history"] == {"scored": "scored", "items": 200}
    assert cli("eval", "run", "t.csv").json["rmse"] == pytest.approx(claimed["test"]["rmse"])
    history("next.csv", count=20, start=200)
    assert cli("eval", "run", "next.csv").json["rmse"] < claimed["test"]["rmse"] / 2
    assert "trained on all of these items" in refusal("train", "recipe=regressor", "data.path=t.csv", "init.path=run")
    train("regressor", "t.csv", "trainer.max_steps=2", "data.splits=run", run="again")
    assert (splits("again") == splits()).all()
    cli("report", "run")
    assert "unfinished" not in cli("compare", ".").err


def test_the_final_fit_of_a_history_resumes_and_follows_a_longer_training(signal_after):
    history("t.csv")
    train("regressor", "t.csv", "trainer.max_epochs=4", "data.batch_size=16", run="whole")
    signal_after(results("whole")["steps"] + 2)
    train("regressor", "t.csv", "trainer.max_epochs=4", "data.batch_size=16", code=143)
    cli("resume", "run")
    weights = [Path(run, "model/weights.safetensors").read_bytes() for run in ("run", "whole")]
    assert weights[0] == weights[1]
    cli("resume", "run", "trainer.max_epochs=6")
    assert Path("run/model/weights.safetensors").read_bytes() != weights[0]


def test_with_a_given_test_the_saved_model_of_a_history_is_the_one_that_is_scored():
    Path("data").mkdir()
    history("data/train.csv")
    history("data/test.csv", count=30, start=200)
    train("regressor", "data", "trainer.max_steps=20")
    assert results("run")["history"] == {"scored": "model", "items": 200}
    assert cli("eval", "run", "data/test.csv").json["rmse"] == pytest.approx(results("run")["test"]["rmse"])
    assert cli("eval", "run", "data").json["rmse"] == pytest.approx(results("run")["test"]["rmse"])


@pytest.mark.parametrize(("name", "overrides"), [("birth_date", []), ("DOB", []), ("date", ["data.time=none"])])
def test_other_dates_make_no_history(name, overrides):
    order = history("t.csv", name)
    train("regressor", "t.csv", "trainer.max_steps=2", *overrides)
    assert order[splits() == "test"].min() < 100
    assert "history" not in results("run")


def test_folds_go_forward_in_time():
    order = history("t.csv")
    train("regressor", "t.csv", "trainer.max_steps=2", "data.folds=3")
    for fold in range(3):
        own = splits(f"run/folds/{fold}")
        assert order[own == "train"].max() < order[own == "test"].min()
    assert results("run")["folds"]["items"] == 150


def test_machines_that_ran_side_by_side_are_tested_on_new_ones_at_a_later_time():
    machine, day = np.tile(np.arange(12), 30), np.arange(30).repeat(12)
    x = np.random.default_rng(0).normal(size=360)
    write_table("t.csv", machine=machine, date=days(360, each=12), x=x, target=x + machine)
    train("regressor", "t.csv", "trainer.max_steps=2")
    trained, tested = splits() == "train", splits() == "test"
    assert set(machine[trained]).isdisjoint(machine[tested])
    assert day[trained].max() < day[tested].min()
    assert results("run")["history"]["items"] == 360


def failures(path, count=3000, seed=0, steepness=3):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 3))
    chance = 1 / (1 + np.exp(steepness * (1.8 - x[:, 0])))
    label = np.where(random.random(count) < chance, "broken", "fine")
    write_table(path, a=x[:, 0], b=x[:, 1], c=x[:, 2], label=label)
    return x, chance, label == "broken"


@pytest.mark.parametrize("balance", ["auto", "sampling", "weights"])
def test_probabilities_of_a_rare_class_are_true_and_the_label_comes_from_a_threshold(balance):
    failures("t.csv")
    x, chance, _ = failures("new.csv", seed=1)
    train("classifier", "t.csv", "net.depth=0", "optim.lr=0.05", "trainer.max_steps=300", f"data.balance={balance}")
    found, decision = ladle.load("run").predict("new.csv", probs=True), results("run")["decision"]
    assert np.abs(found.probs[:, 0] - chance)[chance > 0.2].mean() < 0.12
    assert found.probs[:, 0].mean() == pytest.approx(chance.mean(), rel=0.25)
    assert (decision["positive"], results("run")["interval"]["score"]) == ("broken", "f1")
    assert ((found.label == "broken") == (found.probs[:, 0] >= decision["threshold"])).all()
    assert results("run")["test"]["average_precision"] > 5 * chance.mean()
    if balance == "sampling":
        graph, about = exported("run")
        assert graph(input=x.astype(np.float32))["probs"] == pytest.approx(found.probs, abs=1e-4)
        assert (about["positive"], about["threshold"]) == ("broken", decision["threshold"])


@pytest.mark.parametrize("goal", ["recall", "precision"])
def test_a_threshold_keeps_the_goal_that_is_asked_for(goal):
    failures("t.csv", 6000, steepness=10)
    failures("new.csv", 6000, seed=1, steepness=10)
    train("classifier", "t.csv", "net.depth=0", "optim.lr=0.05", "trainer.max_steps=200", f"task.min_{goal}=0.85")
    scores = cli("eval", "run", "new.csv").json
    assert scores[goal] > 0.8
    assert scores["f1"] > 0.4


def test_goals_that_cannot_be_had_are_refused(colours):
    failures("t.csv", 300)
    both = "task.min_recall=0.9", "task.min_precision=0.9"
    assert "only one" in refusal("train", "recipe=classifier", "data.path=t.csv", *both)
    assert "two classes" in refusal("train", "recipe=classifier", f"data.path={colours}", "net=mlp", both[0])


def test_weights_count_in_training_and_in_the_scores():
    x = np.random.default_rng(0).normal(size=400)
    write_table("t.csv", x=x, w=[9, 1] * 200, target=[0, 10] * 200)
    train("regressor", "t.csv", "data.weight=w", "net.depth=0", "optim.lr=0.05", "trainer.max_steps=200")
    write_table("new.csv", x=[0.0])
    assert ladle.load("run").predict("new.csv").prediction[0] == pytest.approx(1, abs=0.4)
    assert results("run")["test"]["rmse"] == pytest.approx(3, abs=0.5)
    assert columns() == ["x"]


def test_equal_rows_with_other_targets_are_separate_observations():
    def rents(path, seed):
        random = np.random.default_rng(seed)
        city, rooms = random.integers(3, size=300), random.integers(1, 5, size=300)
        target = 900 * (city == 1) * rooms + random.normal(0, 30, 300)
        write_table(path, city=np.array([*"abc"])[city], rooms=rooms, target=target - 500)
        return city * 10 + rooms

    kinds = rents("t.csv", 0)
    rents("new.csv", 1)
    train("regressor", "t.csv", "trainer.max_steps=300", "net.dropout=0")
    assert set(kinds[splits() == "train"]) == set(kinds)
    scores = cli("eval", "run", "new.csv").json
    assert scores["rmse"] < 40
    assert "copies" not in scores


def noise(count, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(count, 20)), random.integers(2, size=count)


def test_copies_of_training_items_are_not_scored():
    (x, y), (new_x, new_y) = noise(100), noise(20, seed=1)
    np.savez("some.npz", x_train=x, y_train=y, x_test=np.vstack([x[:30], new_x]), y_test=np.append(y[:30], new_y))
    train("classifier", "some.npz", "trainer.max_steps=2")
    assert (results("run")["counts"]["test"], results("run")["copies"]) == (20, 30)
    np.savez("all.npz", x_train=x, y_train=y, x_test=x[:30], y_test=y[:30])
    assert "Nothing is left to test" in refusal("train", "recipe=classifier", "data.path=all.npz")
    np.savez("old.npz", x=x, y=y)
    assert "all 100 of these items" in refusal("eval", "run", "old.npz")


def test_copies_in_another_given_fold_are_not_scored():
    x, y = noise(60)
    np.savez("d.npz", x=np.vstack([x, x[:10]]), y=np.append(y, y[:10]), part=[0] * 30 + [1] * 40)
    train("classifier", "d.npz", "trainer.max_steps=2", "data.folds=part")
    assert (results("run")["folds"]["items"], results("run")["folds"]["untested"]) == (50, 20)


def test_folds_do_not_score_what_an_earlier_run_has_used():
    np.savez("d.npz", **dict(zip("xy", noise(200), strict=True)))
    train("classifier", "d.npz", "trainer.max_steps=200", run="first")
    train("classifier", "d.npz", "trainer.max_steps=2", "data.folds=2", "init.path=first")
    assert results("run")["folds"]["items"] == results("first")["counts"]["test"]
    assert results("run")["cross_validation"]["accuracy"] < 0.75
    shutil.rmtree("first")
    shutil.rmtree("run/model")
    cli("resume", "run")
    assert results("run")["folds"]["items"] == 30


def test_a_run_that_diverged_fails_and_saves_no_model():
    x = np.random.default_rng(0).normal(size=200)
    write_table("t.csv", x=x, z=x[::-1], target=x)
    failure = train("regressor", "t.csv", "optim.lr=30", "trainer.max_steps=20", code=1).err
    assert "diverged" in failure
    assert "ladle resume" not in failure
    assert not Path("run/model").exists()


@pytest.mark.parametrize(("lead", "kept"), [(0.02, 6), (0.4, 3)])
def test_an_earlier_step_is_kept_only_if_it_leads_by_more_than_chance(monkeypatch, lead, kept):
    np.savez("d.npz", **dict(zip("xy", noise(400), strict=True)))
    monkeypatch.setattr(
        ladle.ClassifierModule, "scores", lambda module, _: {"accuracy": 0.55 + lead * (module.global_step == 3)}
    )
    train("classifier", "d.npz", "trainer.max_steps=6", "trainer.val_every=3steps")
    assert json.loads(Path("run/results.json").read_text())["selected_step"] == kept
