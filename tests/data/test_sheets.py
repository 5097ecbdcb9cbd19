import openpyxl
import pytest

from ladle.data import Reading
from ladle.data.sources import open_source
from tests.support import cli, refusal

NOTES = [["About this file"], ["Made in the spring"]]


def rows(count, header=("size", "weight", "label")):
    return [header, *([10 + at % 7, 0.5 * at + count, "ab"[at % 2]] for at in range(count))]


def workbook(path, hidden=(), **sheets):
    (book := openpyxl.Workbook()).remove(book.active)
    for name, own in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in own:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("sheets", "keys", "count"),
    [
        ({"old": rows(4), "new": rows(6), "hidden": ["old"]}, {}, 6),
        ({"notes": NOTES, "data": rows(6)}, {}, 6),
        ({"jan": rows(4), "feb": rows(6), "notes": NOTES, "mar": rows(8)}, {}, 18),
        ({"jan": rows(4), "feb": rows(6)}, {"sheet": "feb"}, 6),
        ({"old": rows(4), "new": rows(6), "hidden": ["old"]}, {"sheet": "1"}, 4),
        ({"train": rows(4), "test": rows(6)}, {}, 4),
        ({"codes": rows(4, ("a", "b", "c")), "data": rows(6)}, {"label": "label"}, 6),
        ({"data": rows(4), "codes": rows(6, ("a", "b", "c"))}, {}, 4),
    ],
)
def test_the_table_is_found_among_the_sheets(sheets, keys, count):
    assert len(open_source(workbook("book.xlsx", **sheets), Reading(**keys))) == count


def test_a_model_reads_the_sheet_that_it_was_trained_on_if_there_is_one():
    words = "train", "recipe=classifier", f"data.path={workbook('book.xlsx', jan=rows(4), feb=rows(40))}", "net=mlp"
    assert "Did you mean 'feb'" in refusal(*words, "data.sheet=Feb")
    cli(*words, "data.sheet=feb", "trainer.max_steps=1", "run.dir=run")
    assert len(cli("predict", "run", "book.xlsx").rows) == 40
    assert len(cli("predict", "run", "book.xlsx", "--sheet", "jan").rows) == 4
    assert len(cli("predict", "run", workbook("new.xlsx", mar=rows(2), apr=rows(3))).rows) == 5
