"""An output replaces only an earlier one of its kind, and text in a CSV stays text."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ladle
from ladle.files import for_spreadsheet, from_spreadsheet
from tests.support import LADLE, blobs, cli, refusal, snapshot, table, write_table

LABELS = np.array(["=1+1", "-1", "'@x"])


@pytest.fixture
def run():
    values, labels = blobs([20, 20, 20])
    write_table("train.csv", a=values[:, 0], b=values[:, 1], label=LABELS[labels])
    cli("train", "recipe=classifier", "data.path=train.csv", "trainer.max_steps=30", "data.folds=2", "run.dir=run")
    return "run"


def test_nothing_else_is_replaced(run):
    shutil.copytree("run/model", "m")
    shutil.copy("train.csv", "new.csv")
    Path("link.csv").symlink_to("train.csv")
    Path("notes").write_text("input,label\n")
    cli("predict", run, "new.csv", "-o", "answers.csv")
    before = snapshot(".")
    taken = ["train.csv", "link.csv", "new.csv", "notes", "run/out_of_fold.csv", "run/checkpoints/new", "run/pairs.csv"]
    for output in (*taken, "run/model/model.json"):
        for words in (("audit", run), ("predict", run, "new.csv"), ("embed", run, "new.csv"), ("export", run)):
            assert output in refusal(*words, "-o", output)
        assert output in refusal("compare", run, "-o", output)
    assert "part of the model" in refusal("predict", run, "new.csv", "-o", "m/weights.safetensors")
    assert "no earlier output" in refusal("audit", run, "-o", "answers.csv")
    assert snapshot(".") == before


def test_a_model_replaces_only_a_model(run):
    model = ladle.load(run)
    model.save("copy")
    model.save("copy")
    assert Path("copy/README.md").read_text() == Path("run/model/README.md").read_text()
    Path("copy/notes.txt").write_text("mine")
    Path("other").mkdir()
    Path("other/model.json").write_text("{}")
    for folder in ("copy", "other", "run", "run/model", "train.csv"):
        with pytest.raises(ladle.LadleError, match="Choose another output"):
            model.save(folder)
    assert Path("copy/notes.txt").exists()


def test_the_same_command_runs_twice(unbroken, people):
    one, gan, classifier = people / "p00", unbroken("gan"), shutil.copytree(unbroken() / "model", "model")
    for _ in range(2):
        cli("predict", classifier, one, "-o", "answers.csv", "--maps", "maps")
        cli("audit", classifier, people, "-o", "doubts.csv")
        cli("embed", classifier, one, "-o", "vectors.npz")
        cli("cluster", unbroken("metric"), one, "--sheets", "sheets")
        cli("compare", gan)
        cli("inspect", people, "-o", "contact.png")
        for output in ("made", "made.png", "made.npy"):
            cli("sample", gan, "-n", 12, "-o", output)
    cli("predict", classifier, one, "-o", "answers.csv", "--probs")
    cli("sample", gan, "-n", 2, "-o", "made")
    assert sorted(file.name for file in Path("made").iterdir()) == ["0.png", "1.png"]
    assert "is data of this command" in refusal("reconstruct", unbroken("autoencoder"), "made", "-o", "made")
    shutil.copy(one / "0.png", "made/1.png")
    shutil.copy(one / "0.png", "made.png")
    for output in ("made", "made.png", "contact.png/.."):
        assert "no earlier output" in refusal("sample", gan, "-o", output)


def test_formulas_are_text_in_every_file_and_exact_in_a_pipe(run):
    cli("predict", run, "train.csv", "-o", "safe.csv", "--probs")
    cli("predict", run, "train.csv", "-o", "exact.csv", "--no-spreadsheet")
    with Path("redirected.csv").open("w") as file:
        subprocess.run([LADLE, "predict", run, "train.csv"], stdout=file, check=True)
    for name in ("safe.csv", "redirected.csv", "run/splits.csv", "run/out_of_fold.csv"):
        assert {row["label"] for row in table(name)} == {"'=1+1", "-1", "''@x"}
    for file in Path(run).rglob("*.csv"):
        assert not any(cell.startswith("=") for row in table(file) for cell in (*row, *row.values()))
    assert "'=1+1" in table("safe.csv")[0]
    for rows in (table("exact.csv"), cli("predict", run, "train.csv").rows):
        assert {row["label"] for row in rows} == set(LABELS)
    assert set(ladle.load(run).record().labels) == set(LABELS)


@given(st.text("'=+-@ \t1.e,x"))
def test_a_cell_comes_back_as_it_was(cell):
    safe = for_spreadsheet(cell)
    assert from_spreadsheet(safe) == cell
    if safe.lstrip(" ").startswith(("=", "+", "-", "@", "\t")):
        assert np.isfinite(float(safe.replace(",", "."))) or "e" in safe
