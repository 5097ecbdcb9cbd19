"""New good items raise about as many alarms as were asked for."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ladle
from tests.support import cli, table, write_table


def sensors(count, seed):
    return dict(zip(("temp", "flow", "load"), np.random.default_rng(seed).normal(10, 1, (3, count)), strict=True))


def fit(data, run="run", *overrides):
    cli("train", "recipe=anomaly", f"data.path={data}", f"run.dir={run}", "callbacks=minimal", *overrides)
    return ladle.load(run)


@pytest.mark.parametrize("count", [5, 12, 40])
def test_a_few_good_rows_err_towards_normal(count):
    write_table("new.csv", **sensors(500, 99))
    models = [fit(write_table("few.csv", **sensors(count, seed)), f"run{seed}") for seed in range(4)]
    assert np.mean([model.score("new.csv").unusual.mean() for model in models]) < 0.07
    write_table("far.csv", temp=[10_000], flow=[10], load=[10])
    assert all(model.score("far.csv").unusual[0] for model in models)


@pytest.mark.parametrize("spell", [str, lambda when: int(when.timestamp())])
def test_a_later_date_is_not_unusual(spell):
    when = [spell(datetime(2024, 1, 1) + timedelta(hours=5 * number)) for number in range(800)]
    write_table("past.csv", timestamp=when[:400], **sensors(400, 0))
    write_table("next.csv", timestamp=when[400:], **sensors(400, 1))
    assert 0.005 < fit("past.csv").score("next.csv").unusual.mean() < 0.1


def test_a_change_in_what_never_varied_and_a_first_gap_are_unusual():
    model = fit(write_table("good.csv", **sensors(100, 0), leak=[0.001] * 100))
    write_table("new.csv", temp=[10, 10, ""], flow=[10] * 3, load=[10] * 3, leak=[0.001, 0.002, 0.001])
    assert model.score("new.csv").unusual.tolist() == [False, True, True]


def test_repeat_shots_of_a_part_stay_in_one_split():
    Path("parts").mkdir()
    random = np.random.default_rng(0)
    for part in range(20):
        surface = random.uniform(60, 140, (32, 32))
        for shot, exposure in enumerate((0.6, 0.9, 1.2, 1.6)):
            pixels = (surface * exposure + random.normal(0, 4, surface.shape)).clip(0, 255)
            Image.fromarray(pixels.astype(np.uint8)).save(f"parts/{part}_{shot}.png")

    def parts_in_splits(run, *overrides):
        fit("parts", run, "net=small_conv", *overrides)
        return len({(row["input"].split("_")[0], row["split"]) for row in table(f"{run}/splits.csv")})

    assert parts_in_splits("together") == 20
    assert parts_in_splits("apart", "data.group=none") > 25
