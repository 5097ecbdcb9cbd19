"""What a table's cells and rows mean."""

from pathlib import Path

import pandas as pd
import pytest

import ladle
from ladle.data.index import Reading
from ladle.data.sources import open_source
from tests.support import cli, refusal, results

QUICK = ["trainer.max_steps=40", "net.width=32"]


def read(content, **reading):
    Path("table.csv").write_text(content)
    return open_source("table.csv", Reading(**reading))


def test_the_decimal_mark_is_decided_once():
    rows = [f"{row}.{row}50;{row},5;far\n{row}0;{row},5;near\n" for row in range(1, 10)]
    Path("table.csv").write_text("metres;load;label\n" + "".join(rows * 3))
    model = ladle.train("classifier", "table.csv", QUICK).model
    Path("new.csv").write_text("metres;load\n8.250;3\n;\n8,25;3\nfar;3\ninf;3\n")
    found = model.predict("new.csv")
    assert found.label.tolist() == ["far", "", "near", "", ""]
    assert found.error[[1, 3]].tolist() == ["it is blank", "'far' in column metres is not a number"]
    assert model.predict(pd.DataFrame({"load": [3.5, 3.5], "metres": [8250, 8.25]})).label.tolist() == ["far", "near"]
    Path("new.csv").write_text("metres,load\n8.250,3.5\n")
    assert "8.250 could mean two things" in refusal("predict", model.run_dir, "new.csv")


@pytest.mark.parametrize(
    ("labels", "meant"),
    [
        (["1", "1.0", "0.0", "0"], ["1", "1", "0", "0"]),
        (["1", "nan", "0", "NaN"], ["1", "", "0", ""]),
        (["lo", "hi", "lo.", "hi."], ["lo", "hi", "lo", "hi"]),
        (["007", "7", "NA", "EU"], ["007", "7", "NA", "EU"]),
    ],
)
def test_spellings_of_a_label(labels, meant):
    assert read("size,label\n" + "".join(f"{at + 0.5},{label}\n" for at, label in enumerate(labels))).labels == meant


def test_a_total_is_named_and_left_out(capsys):
    assert len(read("shop,sales,label\n" + "a,5,1\nb,7,0\n" * 5 + "Total,60,5\n")) == 10
    assert "line 12 (Total)" in capsys.readouterr().err


def test_a_cell_may_list_numbers():
    index = read("emotion,pixels,Usage\n0,1 2 3 4,Training\n1,5 6 7 8,PublicTest\n0,9 8 7 6,PrivateTest\n")
    assert index.items[1].values.tolist() == [5, 6, 7, 8]
    assert (index.labels, index.splits) == (["0", "1", "0"], ["train", "val", "test"])


def test_columns_without_names():
    assert read("label,text,,\nham,see you,,\nspam,win now,and more,\n").items == ["see you", "win now"]


def test_a_coordinate_is_no_label():
    assert read("x,y,z\n0.5,1.5,2.5\n3.5,1,2\n").items[0].values.tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    "days",
    [
        ("1970-01-13", "1970-02-01"),
        ("13.01.1970", "01.02.1970"),
        ("1/13/1970", "2/1/1970"),
        ("13 Jan 1970", "Feb 1, 1970"),
    ],
)
def test_dates(days):
    index = read("day;label\n" + "".join(f"{day};x\n" for day in days))
    assert [item.values.tolist() for item in index.items] == [[12], [31]]


def test_a_test_split_with_placeholder_labels_is_unlabelled():
    rows = [f"{row + 0.5},{row // 20},train" for row in range(40)] + [f"{row}.25,-1,test" for row in range(10)]
    Path("table.csv").write_text("\n".join(["size,label,split", *rows]))
    said = cli("train", "recipe=classifier", "data.path=table.csv", "run.dir=run", *QUICK).err
    assert "10 items of the test split" in said
    assert sum(results("run")["counts"].values()) == 40
    assert ladle.load("run").classes == ("0", "1")
