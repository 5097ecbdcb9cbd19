from pathlib import Path

import numpy as np
import pytest
import torch

import ladle
from ladle.data.codecs.series import SeriesCodec
from ladle.nets.encoders.rocket import KERNELS, Rocket, dilations
from tests.support import cli, exported, refusal, results, write_table


def waves(count, steps=40, channels=None):
    """Two pitches in random phases, so that no single step tells the class."""
    random, labels = np.random.default_rng(0), np.arange(count) % 2
    angles = np.arange(steps) * (0.4 + 0.3 * labels[:, None]) + random.uniform(0, 7, (count, 1))
    series = np.sin(angles) + random.normal(0, 0.1, (count, steps))
    others = random.normal(500, 100, (count, steps, (channels or 1) - 1))
    return np.dstack([series, others]) if channels else series, labels


def test_the_dilations_are_those_of_minirocket():
    # aeon 1.6 gives these for 100 steps and 10,000 features.
    assert dilations(100, 119) == {1: 34, 2: 19, 3: 15, 4: 8, 5: 12, 6: 4, 7: 8, 8: 7, 9: 3, 10: 3, 11: 3, 12: 3}


def test_a_feature_is_the_share_of_steps_above_a_threshold():
    series = torch.from_numpy(waves(20, channels=3)[0]).float()
    (rocket := Rocket(SeriesCodec(shape=(120,), channels=3), size=500)).fit(series.flatten(1))
    one, expected, thresholds = ((series[0].T - rocket.mean) / rocket.std).numpy(), [], iter(rocket.thresholds)
    for number, (dilation, count) in enumerate(rocket.dilations.items()):
        for row in [next(thresholds) for _ in range(count)]:
            for at, kernel in enumerate(KERNELS.numpy()):
                spread = np.zeros(8 * dilation + 1)
                spread[::dilation] = kernel
                values = np.correlate(
                    rocket.mixes[number, at].numpy() @ one, spread, "valid" if (number + at) % 2 else "same"
                )
                expected.append((values > row[at].item() + 1e-4).mean())
    found = rocket.shares(series[:1].flatten(1))[0]
    np.testing.assert_allclose(np.sort(found), np.sort(expected), atol=1e-6)
    assert 0.3 < found.mean() < 0.7


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)])
def test_series_of_several_channels_get_rocket_whichever_axis_is_time(axes):
    series, labels = waves(240, channels=3)
    run = ladle.train("classifier", (series.transpose(axes), labels))
    assert run.results["choice"]["picked"] == "supervised/rocket"
    assert run.results["test"]["accuracy"] > 0.9 > run.results["baseline"]["accuracy"]
    np.testing.assert_array_equal(run.model.embed(series[:3]), run.model.embed(series[:3].transpose(0, 2, 1)))
    assert "40 steps x 3 channels" in run.model.predict(series[:1, :30]).error[0]
    assert cli("predict", run.dir, run.dir / "media/example_input.npy").out.count("\n") == 2


def test_a_table_of_steps_keeps_its_categories():
    series, labels = waves(300)
    site = np.where(np.arange(300) // 2 % 2, "north", "south")
    write_table(
        "steps.csv", **{f"t{at}": own for at, own in enumerate(series.T)}, site=site, y=labels + 2 * (site == "north")
    )
    cli("train", "recipe=regressor", "data.path=steps.csv", "data.label=y", "net=rocket", "net.size=500", "run.dir=run")
    assert results("run")["test"]["r2"] > 0.9
    assert ladle.load("run").embed("steps.csv").shape == (300, 5 * 84 + 2)


def test_what_is_no_series_is_refused(colours):
    np.savez("short.npz", *waves(60, steps=5))
    for data in (colours, "short.npz"):
        assert "series of at least 9 steps" in refusal("train", "recipe=classifier", f"data.path={data}", "net=rocket")
    assert not Path("runs").exists()


@pytest.mark.slow
def test_it_exports():
    series, labels = waves(100, channels=2)
    model = ladle.train("classifier", (series, labels), ["net=rocket", "net.size=500", "run.dir=run"]).model
    found = exported("run")[0](input=series[:7].astype(np.float32))["probs"]
    np.testing.assert_allclose(found, model.predict(series[:7], probs=True).probs, atol=1e-3)
