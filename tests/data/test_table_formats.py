"""One table gives the same, whatever has written it."""

import csv
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlwt
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ladle
from ladle.data.reading import Reading
from ladle.data.sources import open_source
from ladle.data.table import fingerprint
from ladle.errors import LadleError
from tests.support import cli, refusal

COLUMNS = {
    "weight": [8.25, None, -3.0, 1000.5],
    "colour": ["red", "red", None, "青"],
    "sold": [True, False, False, True],
    "day": [date(1970, 1, 2), date(2024, 2, 29), None, date(1969, 12, 31)],
    "label": ["007", "NA", "007", "狗"],
}
RED, BLUE = fingerprint("red"), fingerprint("青")
VALUES = [[8.25, RED, 1, 1], [np.nan, RED, 0, 19782], [-3, np.nan, 0, np.nan], [1000.5, BLUE, 1, -1]]
in_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def write_xls(path):
    book = xlwt.Workbook()
    sheet, as_date = book.add_sheet("sales"), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    for column, (name, cells) in enumerate(COLUMNS.items()):
        for row, cell in enumerate([name, *cells]):
            sheet.write(row, column, cell, *([as_date] if isinstance(cell, date) else []))
    book.save(path)


WRITERS = {
    "pandas.csv": lambda path: pd.DataFrame(COLUMNS).to_csv(path),
    "german.csv": lambda path: pd.DataFrame(COLUMNS).to_csv(path, sep=";", decimal=",", index=False, na_rep="NA"),
    "polars.csv": lambda path: pl.DataFrame(COLUMNS).write_csv(path),
    "pandas.parquet": lambda path: pd.DataFrame(COLUMNS, index=[7, 3, 5, 9]).to_parquet(path),
    "polars.parquet": lambda path: pl.DataFrame(COLUMNS).write_parquet(path),
    "polars.jsonl": lambda path: pl.DataFrame(COLUMNS).write_ndjson(path),
    "pandas.xlsx": lambda path: pd.DataFrame(COLUMNS).to_excel(path, index=False),
    "pandas.ods": lambda path: pd.DataFrame(COLUMNS).to_excel(path, index=False),
    "excel.xls": write_xls,
}


def assert_holds_the_table(index):
    np.testing.assert_array_equal([item.values for item in index.items], VALUES)
    assert index.labels == COLUMNS["label"]


@pytest.mark.parametrize("name", WRITERS)
def test_files(name):
    WRITERS[name](name)
    assert_holds_the_table(open_source(name))


@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame(COLUMNS), pd.DataFrame(COLUMNS).convert_dtypes(), pd.DataFrame(COLUMNS).astype("category")],
    ids=["plain", "nullable", "categorical"],
)
def test_frames(frame):
    assert_holds_the_table(open_source(frame))
    assert_holds_the_table(open_source(pl.DataFrame(COLUMNS)))
    assert_holds_the_table(open_source((frame.drop(columns="label"), COLUMNS["label"])))


def test_a_frame_for_each_split():
    frame = pl.DataFrame(COLUMNS)
    index = open_source({"test": frame[3:].select(reversed(frame.columns)), "train": frame[:3]})
    assert_holds_the_table(index)
    assert index.splits == ["train", "train", "train", "test"]


@pytest.mark.parametrize("name", ["table.parquet", "table.xls", "table.ods"])
def test_a_damaged_file_is_named(name):
    Path(name).write_bytes(b"PAR1 PK and no more")
    with pytest.raises(LadleError, match=f"{name} is damaged"):
        open_source(name)


@in_a_folder
@given(
    st.lists(
        st.tuples(st.floats(-1e30, 1e30) | st.none(), st.integers(-(10**9), 10**9), st.text("ab好,;\"'\n", max_size=4)),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from([(",", "."), ("\t", "."), (";", ","), ("|", ".")]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.booleans(),
)
def test_whatever_pandas_writes_is_read_back(rows, marks, quoting, with_index):
    rows = [(0.5, 7, "x"), *((weight, count, f"x{label}y") for weight, count, label in rows)]
    frame = pd.DataFrame(rows, columns=["weight", "count", "label"])
    frame.to_csv("table.csv", sep=marks[0], decimal=marks[1], quoting=quoting, index=with_index)
    index = open_source("table.csv", Reading(force_labels=True))
    np.testing.assert_array_equal([item.values for item in index.items], frame[["weight", "count"]])
    assert index.labels == frame["label"].tolist()


def test_columns_parted_by_spaces():
    Path("table.dat").write_text("".join(f" {row + 20}   {row * 7 % 10} {500 - row}\t{row % 2}\n" for row in range(12)))
    index = open_source("table.dat")
    assert index.items[3].values.tolist() == [23, 1, 497]
    assert index.labels == ["0", "1"] * 6


def test_fasttext():
    Path("reviews.txt").write_text("__label__good tasty, and quick\n__label__bad cold soup\n")
    index = open_source("reviews.txt")
    assert (index.items, index.labels) == (["tasty, and quick", "cold soup"], ["good", "bad"])


RUSSIAN = "text,label\n" + "".join(
    f"{text} {number},{label}\n"
    for number in range(12)
    for text, label in (("очень вкусная еда и быстрая доставка", "хорошо"), ("холодный суп, привезли поздно", "плохо"))
).replace("суп,", "суп")


def test_a_guessed_encoding_is_shown_with_a_word():
    Path("table.csv").write_bytes(RUSSIAN.encode("cp1251"))
    outcome = cli("inspect", "table.csv")
    assert "'очень'" in outcome.err
    assert "data.encoding" in outcome.err
    assert "хорошо" in outcome.out


def test_a_given_encoding_is_saved_with_the_model():
    Path("table.csv").write_bytes(RUSSIAN.encode("iso8859_5"))
    run = ladle.train("classifier", "table.csv", ["data.encoding=iso8859_5", "net=text_conv", "trainer.max_steps=2"])
    assert run.model.classes == ("плохо", "хорошо")
    for encoding, flags in (("iso8859_5", []), ("utf-8", []), ("koi8_r", ["--encoding", "koi8_r"])):
        Path("new.csv").write_bytes("text\nхолодный суп\n".encode(encoding))  # noqa: RUF001
        assert cli("predict", run.dir, "new.csv", *flags).rows[0]["input"] == "холодный суп"


def test_a_guessed_encoding_is_saved_too():
    Path("table.csv").write_bytes(RUSSIAN.encode("cp1251"))
    run = ladle.train("classifier", "table.csv", ["net=text_conv", "trainer.max_steps=2"])
    Path("new.csv").write_bytes("text\nщи\n".encode("cp1251"))
    assert cli("predict", run.dir, "new.csv").rows[0]["input"] == "щи"


def test_a_broken_line_is_named():
    Path("table.csv").write_bytes(RUSSIAN.encode().replace(b" 1,", b" \xff,", 1))
    assert "line 4 is not valid utf-8" in refusal("inspect", "table.csv", "--encoding", "utf-8")
    assert "line 4" in cli("inspect", "table.csv").err
    assert "klingon" in refusal("inspect", "table.csv", "--encoding", "klingon")
