"""The runs in `formats/` were written by released versions. They are never rewritten, and have to open for ever."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ladle
from ladle.files import FORMAT
from tests.support import checkpoint, cli, results
from tests.training.commands import TASKS


@pytest.fixture(params=range(1, FORMAT + 1), autouse=True)
def _released(request):
    shutil.copytree(Path(__file__).with_name("formats") / str(request.param), ".", dirs_exist_ok=True)


@pytest.mark.parametrize("task", TASKS)
def test_a_model_gives_what_it_gave(task):
    expected, model = json.loads(Path(f"{task}.json").read_text()), ladle.load(f"{task}/model")
    np.testing.assert_allclose(model.embed(np.load("data.npz")["x"][::12]), expected["embed"], atol=1e-4)
    if "sample" in expected:
        np.testing.assert_allclose(model.sample(1), expected["sample"], atol=1)
    key = results(task)["interval"]["score"]
    assert model.eval("data.npz")[key] == pytest.approx(results(task)["test"][key], rel=1e-3)


@pytest.mark.parametrize("task", TASKS)
def test_a_run_is_reported_compared_and_resumed(task):
    history = Path(task, "metrics.csv").read_text()
    cli("report", task)
    cli("compare", task)
    assert "Resuming at step 20" in cli("resume", task, "trainer.max_steps=22").err
    assert checkpoint(task)["global_step"] == 22
    assert Path(task, "metrics.csv").read_text().startswith(history)
