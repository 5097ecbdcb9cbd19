"""What a table's cells and rows mean."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ladle
from ladle.data.reading import Reading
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
    assert found.label[:3].tolist() == ["far", "", "near"]
    assert found.error.tolist() == ["", "it is blank", "", "", ""]
    assert model.predict(pd.DataFrame({"load": [3.5, 3.5], "metres": [8250, 8.25]})).label.tolist() == ["far", "near"]
    Path("new.csv").write_text("metres,load\n8.250,3.5\n")
    assert "8.250 could be 8.25 or 8250" in refusal("predict", model.run_dir, "new.csv")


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
    assert "row 11 (Total)" in capsys.readouterr().err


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


def read_later(training, later, **reading):
    """A second table, as a model of the first reads it."""
    settled = read(training, **reading).reading
    Path("later.csv").write_text(later)
    return [row.values.tolist() for row in open_source("later.csv", replace(settled, label="none")).items]


def test_the_order_of_day_and_month_is_never_guessed_anew():
    training = "when,label\n" + "2024-01-13,a\n2024-01-14,b\n" * 3
    april = (date(2024, 4, 3) - date(1970, 1, 1)).days
    assert read_later(training, "when\n03.04.2024\n25.04.2024\n") == [[april], [april + 22]]
    assert read_later(training, "when\n03/04/2024\n25/04/2024\n") == [[april], [april + 22]]
    for known, later in ((training, "05/04/2024"), (training.replace("2024-01-13", "01/13/2024"), "25/04/2024")):
        with pytest.raises(ladle.LadleError, match=r"03/04/2024 could be 03 April 2024 \(dmy\) or 04 March 2024"):
            read_later(known, f"when\n03/04/2024\n{later}\n")


def test_numbers_as_names_are_still_a_header_without_the_label():
    training = "label,400,410,420\n" + "a,.1,.2,.3\nb,.3,.2,.1\n" * 3
    assert read_later(training, "400,410,420\n.5,.6,.7\n") == [[0.5, 0.6, 0.7]]


def test_a_first_row_with_a_gap_at_its_end_is_no_title():
    assert len(read("5.1,3.5,\n" + "4.9,3.0,1.4\n" * 5, label="none")) == 6


def test_a_feature_is_not_the_label_of_a_table_without_one():
    Path("data").mkdir()
    Path("data/train.csv").write_text("".join(f"{row % 2},{row}.5,{row}.25\n" for row in range(20)))
    Path("data/test.csv").write_text("0.5,0.25\n1.5,1.25\n")
    assert len(open_source("data")) == 20


def test_a_model_of_plain_vectors_takes_no_word_as_a_category():
    rows = read("a,b\n1,2\nx,3\n4,5\n", saved=(), input=["a", "b"], label="none").items
    np.testing.assert_array_equal([row.values for row in rows], [[1, 2], [np.nan, 3], [4, 5]])


def test_labels_in_a_table_of_their_own_may_have_ids():
    Path("data").mkdir()
    Path("data/features.csv").write_text("id,a,b\n7,1.5,2\n9,2.5,3\n")
    Path("data/labels.csv").write_text("id,kind\n7,x\n9,y\n")
    index = open_source("data")
    assert (index.labels, index.items[1].values.tolist()) == (["x", "y"], [2.5, 3])
    Path("data/labels.csv").write_text("id,kind\n9,y\n7,x\n")
    with pytest.raises(ladle.LadleError, match="differ in the column 'id'"):
        open_source("data")


def test_a_column_s_name_alone_does_not_make_it_the_text():
    rows = "".join(
        f"{'suv' if row % 3 else 'sedan'},{row}.5,{row % 4},{row % 5},{row % 7},{row % 2}\n" for row in range(30)
    )
    assert len(read("body,price,doors,seats,age,label\n" + rows).reading.saved) == 5


def test_two_thousand_is_not_two():
    assert read("a;target\n1,5;2.000\n2,5;2\n3,5;12,5\n").labels == ["2.000", "2", "12,5"]
