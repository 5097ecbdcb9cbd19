"""The runs in `formats/` were written by released versions. They are never rewritten, and have to open for ever."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import ladle
from ladle.files import FORMAT
from tests.support import checkpoint, cli, recorded_verbs, results, table

FORMATS = Path(__file__).with_name("formats")
RUNS = sorted(file.parent.relative_to(FORMATS).as_posix() for file in FORMATS.glob("*/*/run.json"))
ANSWERS = {run: json.loads((FORMATS / f"{run}.answers.json").read_text()) for run in RUNS}
WITH_MODEL = [run for run in RUNS if (FORMATS / run / "model").exists()]
STOPPED = [run for run in RUNS if "finished" in ANSWERS[run]]
WITH_FOLDS = [run for run in WITH_MODEL if (FORMATS / run / "folds").exists()]
EXTENDED = [run for run in RUNS if "resumed" in ANSWERS[run] and run not in ("2/anomaly", "2/hub")]
REBUILT = [run for run in WITH_MODEL if run not in (*WITH_FOLDS, *EXTENDED)]


@pytest.fixture
def run(request):
    shutil.copytree((FORMATS / request.param).parent, ".", dirs_exist_ok=True)
    yield Path(request.param).name
    sys.modules.pop("own", None)


def answers(run):
    return json.loads(Path(f"{run}.answers.json").read_text())


def tolerance(run):
    """In 8 bits, a processor's last digit can tip a value to the next level."""
    return 0.05 if run == "int8" else 1e-4


def test_every_format_has_its_runs():
    assert {int(run.partition("/")[0]) for run in RUNS} == set(range(1, FORMAT + 1))


@pytest.mark.parametrize("run", WITH_MODEL, indirect=True)
def test_a_model_gives_what_it_gave(run):
    expected, model = answers(run), ladle.load(run, trust_code=True)
    data = expected["data"]
    verbs = recorded_verbs(model, data)
    assert verbs.keys() == expected.keys() - {"data", "resumed", "tested"}
    for verb, answer in verbs.items():
        found = answer()
        np.testing.assert_allclose(
            found, expected[verb], atol=1 if found.dtype == np.uint8 else tolerance(run), rtol=1e-4
        )
    if (scores := results(run)).get("test"):
        key = scores["interval"]["score"]
        assert model.eval(expected.get("tested", data))[key] == pytest.approx(
            scores["test"][key], rel=0.3 if run == "int8" else 1e-3
        )


@pytest.mark.parametrize("run", WITH_FOLDS, indirect=True)
def test_a_run_with_folds_is_reported_and_scored_again_from_its_folds(run):
    before = results(run)
    cli("report", run)
    cli("compare", run)
    shutil.rmtree(f"{run}/model")
    cli("resume", run)
    assert results(run)["folds"]["scores"] == before["folds"]["scores"]
    found = ladle.load(run).predict(answers(run)["data"], probs=True).probs[::12]
    np.testing.assert_allclose(found, answers(run)["predict"], atol=1e-4)


@pytest.mark.parametrize("run", [f"1/{task}" for task in ("classifier", "metric", "autoencoder", "gan")], indirect=True)
def test_a_model_folder_works_away_from_its_run(run):
    model = ladle.load(shutil.move(f"{run}/model", "shipped"))
    expected = json.loads(Path(f"{run}.json").read_text())["embed"]
    np.testing.assert_allclose(model.embed(np.load("data.npz")["x"][::12]), expected, atol=1e-4)


@pytest.mark.parametrize("run", EXTENDED, indirect=True)
def test_a_run_is_reported_compared_and_resumed_with_the_losses_that_it_had(run):
    trained = next(Path(run).glob("**/checkpoints")).parent  # It is a member's folder in a plan.
    before, step = table(f"{run}/metrics.csv"), checkpoint(trained)["global_step"]
    cli("report", run, "--trust-code")
    if Path(run, "results.json").exists():
        cli("compare", run)

    assert f"Resuming at step {step}" in cli("resume", run, "trainer.max_steps=22", "--trust-code").err

    after, expected = table(f"{run}/metrics.csv"), answers(run)["resumed"]
    assert all(old.items() <= new.items() for old, new in zip(before, after[: len(before)], strict=True))
    assert after[-1]["step"] == "22"
    # Processors round differently, and those that have bf16 use it for a frozen backbone.
    assert {key: float(after[-1][key]) for key in expected} == pytest.approx(
        expected, rel=0.02 if run in ("timm", "hub") else 1e-3
    )


@pytest.mark.parametrize("run", STOPPED, indirect=True)
def test_a_stopped_run_ends_as_its_own_release_would_have_ended_it(run):
    expected, splits = answers(run), table(f"{run}/splits.csv")
    before = checkpoint(run)["state_dict"]["net.memory.rows"] if run == "stopped_memory" else None
    cli("report", run)
    cli("resume", run)
    assert table(f"{run}/splits.csv") == splits
    key = {"stopped_memory": "score", "stopped_folds": "roc_auc"}.get(run, "loss")
    # Rounding decides which repeated patches a memory takes again, so its score differs between processors.
    assert results(run)["val"][key] == pytest.approx(
        expected["finished"]["val"][key], rel=0.02 if before is None else 0.2
    )
    if before is not None:
        after = checkpoint(run)["state_dict"]["net.memory.rows"]
        assert len(after) > len(before) > 0
        assert after[: len(before)].equal(before)
    if "members" in expected:
        assert results(run)["members"].keys() == expected["members"].keys()
        assert [row["step"] for row in table(f"{run}/metrics.csv") if row["val/late/loss"]] == ["8", "12", "16", "20"]


@pytest.mark.parametrize("run", REBUILT, indirect=True)
def test_a_run_that_cannot_be_extended_is_reported_and_rebuilt(run):
    before = results(run)
    cli("report", run)
    cli("compare", run)
    shutil.rmtree(f"{run}/model")
    cli("resume", run)
    assert results(run)["test"].keys() >= before["test"].keys()
    np.testing.assert_allclose(
        ladle.load(run).embed(answers(run)["data"])[::12, :8], answers(run)["embed"], atol=tolerance(run)
    )
