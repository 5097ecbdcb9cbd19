import shutil
from pathlib import Path

import pytest

from ladle.data import Record
from ladle.errors import LadleError
from tests.support import refusal

RUNS = Path(__file__).parents[1] / "formats" / "1"
DAMAGES = {
    "emptied": lambda text: b"",
    "cut after a row": lambda text: b"".join(text.splitlines(keepends=True)[:-1]),
    "cut in a hash": lambda text: text[:-6],
    "cut before a hash": lambda text: text.rpartition(b",")[0],
    "garbled": lambda text: text[:100] + bytes(range(256)) + text[100:],
    "one endless cell": lambda text: text + b'"' + b"x" * 200_000,
    "semicolons": lambda text: text.replace(b",", b";"),
    "a hash turned into a number": lambda text: text.rpartition(b",")[0] + b",1.23E+15\r\n",
    "an unknown split": lambda text: text.replace(b",train,", b",Train,", 1),
}


@pytest.fixture
def run(tmp_path):
    return Path(shutil.copytree(RUNS / "classifier", tmp_path / "run"))


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_record_is_named(run, damage):
    file = run / "splits.csv"
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    with pytest.raises(LadleError, match=r"splits\.csv is damaged"):
        Record.read(run)


def test_other_line_ends_and_another_order_are_no_damage(run):
    before = Record.read(run).items
    header, *rows = (run / "splits.csv").read_bytes().splitlines()
    (run / "splits.csv").write_bytes(b"\n".join([header, *reversed(rows)]))
    assert Record.read(run).items == before


@pytest.mark.parametrize("file", sorted(RUNS.glob("*/splits.csv")), ids=lambda file: file.parent.name)
def test_the_records_of_released_versions_are_sound(file):
    assert Record.read(file.parent).names


def test_a_resume_blames_the_record_and_not_the_data(run):
    shutil.copy(RUNS / "data.npz", ".")
    file = run / "splits.csv"
    file.write_bytes(DAMAGES["cut after a row"](file.read_bytes()))
    assert "splits.csv is damaged" in refusal("resume", run, "trainer.max_steps=22")
