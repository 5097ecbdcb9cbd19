"""A column has one type, chosen from all of its cells, and every spelling of a value reads as that value."""

import csv
import json
import re
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ladle
from ladle.data.reading import Reading
from ladle.data.sources import open_source
from ladle.data.sources.tables import delimited
from tests.support import cli, exported, refusal

QUICK = ["trainer.max_steps=60", "net.width=32", "optim.lr=0.02", "callbacks=minimal"]
GAP = np.nan


def write(name, columns, delimiter=","):
    with Path(name).open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([columns, *zip(*columns.values(), strict=True)])
    return name


def read(cells, name="x", delimiter=",", **reading):
    """Return the column as it is saved, and its values."""
    labels = ["a", "b"] * len(cells)
    index = open_source(write("t.csv", {"label": labels[: len(cells)], name: cells}, delimiter), Reading(**reading))
    return index.reading.saved[0], np.array([row.values for row in index.items]).squeeze()


def days(*texts):
    return [(datetime.fromisoformat(text) - datetime(1970, 1, 1)) / timedelta(1) for text in texts]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$3,268", "$2,147"], [3268, 2147]),
        (["($32.71)", "$5.00", "-$1.50", "$-2", "7.5-"], [-32.71, 5, -1.5, -2, -7.5]),
        (["₹2,17,900", "₹15,670", "Rs. 950"], [217900, 15670, 950]),
        (["1 234,50 €", "12,- €", "EUR 3"], [1234.5, 12, 3]),
        (["1'234.5", "\u22127"], [1234.5, -7]),
        (["950", "1,234", "12,500"], [950, 1234, 12500]),
        (["10%", "12.5 %"], [0.1, 0.125]),
        (["10%", "12", "30"], [10, 12, 30]),
        (["1248 CC", "998cc"], [1248, 998]),
        (["1.5 kg", "2 Kg", "500 g"], [1.5, 2, 0.5]),
        (["512 GB", "256 GB", "1 TB"], [512, 256, 1000]),
        (["19M", "201k", "10,000+"], [19e6, 201e3, 1e4]),
        (["$1.2m", "$500,000"], [1.2e6, 5e5]),
        (["5m", "7", "2.5m"], [5, 7, 2.5]),
        (["< 1 year", "10+ years", "3 years"], [1, 10, 3]),
        (["1", "2", "3+", ">200", "≤0.5", "5 or more"], [1, 2, 3, 200, 0.5, 5]),
        (["1", "2", "3", "4", "5", "not measured"], [1, 2, 3, 4, 5, GAP]),
        ([*map(str, range(5, 17)), *["pending"] * 20], [*range(5, 17), *[GAP] * 20]),
        (["22:20", "07:05", "9:30 pm"], [80400, 25500, 77400]),
        (["2h 50m", "45m", "1 hr 30 mins", "PT1H", "1 days 02:00:00"], [10200, 2700, 5400, 3600, 93600]),
        (["1st", "2nd", "14th"], [1, 2, 14]),
        (["92 Lac", "2.7 Cr"], [92e5, 2.7e7]),
        ([*["50k"] * 11, "40000 pa"], [*[5e4] * 11, GAP]),
        ([*["170"] * 22, "1.8m", "1h 30m"], [*[170] * 22, GAP, GAP]),
        (["15:30", "22:15", "1:03:00"], [930, 1335, 3780]),
        (["59:30", "1:02:03"], [3570, 3723]),
    ],
)
def test_numbers(cells, values):
    column, found = read(cells)
    assert column.kind == "number"
    np.testing.assert_allclose(found, values)


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["20141013T000000", "20150227T133000"], ["2014-10-13", "2015-02-27 13:30"]),
        (["Tue, 05 Mar 2019", "March 6th, 2019", "7-Mar-19"], ["2019-03-05", "2019-03-06", "2019-03-07"]),
        (["Tue Mar 05 10:00:00 +0100 2019", "Apr 2019"], ["2019-03-05 10:00", "2019-04-01"]),
        (["2019年3月5日", "2019/3/6 1:30 PM"], ["2019-03-05", "2019-03-06 13:30"]),
        (["2024-01-05T10:00:00+02:00", "2024-01-06T10:00:00Z"], ["2024-01-05 10:00", "2024-01-06 10:00"]),
        (["11/21/58", "01/02/99", "03/04/05"], ["1958-11-21", "1999-01-02", "2005-03-04"]),
        (["05.03.19", "21.11.18"], ["2019-03-05", "2018-11-21"]),
        (["Jan-21", "08/2020", "2020:06:16 19:03:00"], ["2021-01-01", "2020-08-01", "2020-06-16 19:03"]),
        (["45292", "45293"], ["2024-01-01", "2024-01-02"]),
        (["20240101", "20240102"], ["2024-01-01", "2024-01-02"]),
    ],
)
def test_dates(cells, meant):
    column, found = read(cells, "date")
    assert column.kind == "date"
    np.testing.assert_allclose(found, days(*meant))


@pytest.mark.parametrize("style", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y"])
def test_the_first_of_each_month_is_no_day_of_january(style):
    months = [date(year, month, 1) for year in (2021, 2022) for month in range(1, 13)]
    np.testing.assert_array_equal(read([f"{one:{style}}" for one in months])[1], days(*map(str, months)))


def test_what_is_ambiguous_is_refused_with_both_readings_and_settled_by_a_key():
    with pytest.raises(ladle.LadleError, match=r"01 February 2024 \(dmy\) or 02 January 2024 \(mdy\).*data.dates"):
        read(["01/02/2024", "03/04/2024"])
    with pytest.raises(ladle.LadleError, match=r"data\.dates"):
        read([f"01/{month:02}/2024" for month in range(1, 13)])
    assert read(["01/02/2024", "03/04/2024"], dates="dmy")[1].tolist() == days("2024-02-01", "2024-04-03")
    with pytest.raises(ladle.LadleError, match=r"2\.500 could be 2\.5 or 2500.*data.decimal"):
        read(["2.500", "7.250"], delimiter=";")
    assert read(["2.500", "7.250"], delimiter=";", decimal="comma")[1].tolist() == [2500, 7250]


@pytest.mark.parametrize(
    ("cells", "count"),
    [
        (["New York", "new york", "New  York", "NEW\u00a0YORK", "Reno", "Reno."], 2),
        ([*["male", "female"] * 15, "male\nor not"], 3),
        (["None", "High", "NA", ""], 2),
        (["02116", "00501", "60614"], 3),
        (["1", "2", "3", "4", "3A", "3B"], 6),
        (["<=50K", ">50K"], 2),
        (["AA", "Aa", "aa"], 3),
        (["1+", "1", "2-", "2"], 4),
        (["2", "4", "more"], 3),
        (["A1", "A2", "B1"], 3),
        (["18-24", "25-34"], 2),
        (["4.0.3", "2.3.10"], 2),
        (["Albany, NY", "Buffalo, NY", "Reno, NV"], 3),
    ],
)
def test_categories(cells, count):
    column, found = read(cells * 5)
    assert (column.kind, len(set(found[~np.isnan(found)]))) == ("category", count)


@pytest.mark.parametrize("separator", [",", ";", "|"])
@pytest.mark.parametrize("members", [["1", "2", "5"], ["bus", "car", "train"]])
def test_sets(separator, members):
    flags = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1]] * 3)
    column, found = read([separator.join(np.array(members)[row > 0]) for row in flags])
    assert (column.kind, list(column.members), found.tolist()) == ("set", members, flags.tolist())


@pytest.mark.parametrize(
    ("training", "later", "values"),
    [
        (["5%", "94%"], ["10", "80"], [0.1, 0.8]),
        (["5%", "94%"], ["0.1", "0.8"], [0.1, 0.8]),
        (["5", "900"], ["500 m", "1.2 kg", "2k", "10%"], [GAP, GAP, 2000, 10]),
        (["90 min", "45 min"], ["1h 30m", "2 hours"], [90, 120]),
        (["1h 30m", "2h 5m"], ["90", "45m"], [GAP, 2700]),
        (["bus", "car", "bus;car"] * 5, ["bus, car", "car|bus"], [[1, 1], [1, 1]]),
    ],
)
def test_new_rows_in_another_spelling(training, later, values):
    np.testing.assert_allclose(read(later, saved=(read(training)[0],))[1], values)


def test_a_first_row_of_rare_words_is_a_row_and_a_third_header_row_is_none():
    rows = [f"{row},{'Rome' if row % 3 else 'Bern'},{'ab'[row % 2]}" for row in range(30)]
    Path("t.csv").write_text("\n".join(["city,label", "Oslo,c", *(row.partition(",")[2] for row in rows)]))
    assert len(open_source("t.csv")) == 31
    Path("t.csv").write_text("\n".join(["Q1,Q2,label", "Your age?,Your town?,Which?", "{QID1},{QID2},{QID3}", *rows]))
    assert len(open_source("t.csv")) == 30


def test_half_stars_are_no_set():
    assert read(["1", "1,5", "2", "2,5", "3", "3,5", "4,5", "5"] * 3)[1][:4].tolist() == [1, 1.5, 2, 2.5]


def test_types_by_hand():
    assert read(["1", "2", "3"], "floor level", columns={"floor_level": "category"})[0].kind == "category"
    assert read(["007", "008"] * 3, columns={"x": "number"})[1][:2].tolist() == [7, 8]
    assert read(["1700000000", "1700086400"], columns={"x": "date"})[1].round().tolist() == [19676, 19677]
    write("t.csv", {"a": [5, 7] * 20, "b b": [1.5, 2.5] * 20, "label": ["x", "y"] * 20})
    run = ladle.train("classifier", "t.csv", [*QUICK, "data.columns.a=category", "data.columns.b b=ignore"])
    assert [(column.name, column.kind) for column in run.model.codec.columns] == [("a", "category")]
    assert "no column 'c' for data.columns" in refusal("inspect", "t.csv", "--column", "c=number")
    assert "data.columns" in refusal("train", "recipe=classifier", "data.path=t.csv", "data.columns.a=colour")


def test_inspect_shows_each_column_as_it_is_read():
    columns = {"id": [5, 9], "price": ["($1,200.50)", "$3"], "sold": ["21/11/2018"] * 2, "trip": ["2h 5m", "1h 2m"]}
    found = json.loads(cli("inspect", write("t.csv", columns | {"label": "ab"}), "--json").out)["columns"]
    assert [(one["type"], one["read"]) for one in found] == [
        ("id", ""),
        ("number", "-1200.5"),
        ("date", "2018-11-21"),
        ("number", "7500 seconds"),
        ("label", ""),
    ]
    assert re.search(r"price +number +\(\$1,200.50\) +-1200.5", cli("inspect", "t.csv").out)


def test_a_workbook_s_types_and_merged_cells():
    book = openpyxl.Workbook()
    book.active.append(["site", "share", "start", "trip", "label"])
    for row in range(4):
        book.active.append([f"s{row // 2}", 1.2, time(7, row), timedelta(hours=30), "ab"[row % 2]])
        book.active.cell(row + 2, 2).number_format = "0%"
    book.active.merge_cells("A2:A3")
    book.save("t.xlsx")
    index = open_source("t.xlsx")
    assert index.items[1].values.tolist() == [index.items[0].values[0], 1.2, 25260, 108000]
    later = write("new.csv", {"site": ["S0"], "share": ["120%"], "start": ["7:01"], "trip": ["30h"], "label": "b"})
    assert open_source(later, index.reading).items[0].values.tolist() == index.items[1].values.tolist()
    assert np.isnan(open_source("t.xlsx", Reading(tidy=False)).items[1].values[0])


@pytest.mark.parametrize(
    "second", [",Response,Response", "years,yes or no,", "Your age?,Do you swim?,Where do you live?"]
)
def test_a_second_header_row(second):
    rows = [f"{20 + row},{'yes' if row % 3 else 'no'},{'north' if row % 2 else 'south'}" for row in range(20)]
    Path("t.csv").write_text("\n".join(["age,swims,label", second, *rows]))
    index = open_source("t.csv")
    assert (len(index), index.classes) == (20, ("north", "south"))


def test_a_first_and_a_last_row_with_words_among_numbers_stay():
    rows = ["unknown,unknown,a", *(f"{row}.5,{row},{'ab'[row % 2]}" for row in range(20)), "many,3,b"]
    Path("t.csv").write_text("\n".join(["x,z,label", *rows]))
    assert len(open_source("t.csv")) == 22


@pytest.mark.parametrize(
    ("labels", "meant"),
    [
        (["Yes", "yes", "yes", "NO", "no", "no"], ["yes"] * 3 + ["no"] * 3),
        (list("aAbB" * 5), list("aAbB" * 5)),
        (['{"choices": ["a", "b"]}', '{"choices": ["c"]}', "a"], ['["a", "b"]', "c", "a"]),
    ],
)
def test_spellings_of_labels(labels, meant):
    assert open_source(write("t.csv", {"x": np.arange(len(labels)) + 0.5, "label": labels})).labels == meant


def test_a_model_knows_its_classes_and_no_mark_that_it_never_saw():
    sizes = np.arange(60) % 15
    model = ladle.train("classifier", write("t.csv", {"size": sizes, "label": sizes > 6}, ";"), QUICK).model
    assert model.predict(write("new.csv", {"size": ["2.500", "12.250"], "n": "12"})).label.tolist() == ["False", "True"]
    assert model.eval(pd.DataFrame({"size": [1.5, 13.5], "label": [False, True]}))["accuracy"] == 1


def test_large_offsets_stay_distinct_as_inputs_and_as_targets():
    start = 1_700_000_000 + np.random.default_rng(0).permutation(200)
    write("t.csv", {"start": start, "end": start + 60})
    run = ladle.train("regressor", "t.csv", [*QUICK, "data.label=end", "trainer.max_steps=150"])
    found = run.model.predict("t.csv").prediction
    assert np.abs(found - (start + 60)).mean() < 5
    session, about = exported(run.dir)
    stored = (start[:, None] - about["input"]["origins"]).astype(np.float32)
    np.testing.assert_allclose(session(input=stored)["prediction"][:, 0], found, atol=0.01, rtol=0)


def test_labels_in_brackets_and_with_units_are_amounts():
    units = np.arange(-20, 40)
    write("t.csv", {"units": units, "profit": [f"${n * 50:,}" if n >= 0 else f"(${-n * 50:,})" for n in units]})
    run = ladle.train("regressor", "t.csv", [*QUICK, "data.label=profit"])
    assert sum(run.results["counts"].values()) == 60
    assert run.model.predict(pd.DataFrame({"units": [-15]})).prediction[0] < -400


@pytest.mark.parametrize("odd", ['"a, ""b"""', 'a 5" nail', '"two\nlines"', " padded ", '"open'])
def test_arrow_reads_the_rest_of_a_file_as_the_csv_module_does(monkeypatch, odd):
    rows = [
        f"{row}.5,{'NA' if row % 7 else row},{odd if row % 9 == 8 else 'word'},2024-01-02,00{row % 2}"
        for row in range(60)
    ]
    Path("t.csv").write_text("\r\n".join(["a,b,c,d,label", *rows, "a,b,c,d,label", *rows]))
    whole = open_source("t.csv")
    monkeypatch.setattr(delimited, "HEAD", re.compile(r"(?:.*\n){5}"))
    mixed = open_source("t.csv")
    assert (len(mixed), mixed.labels, mixed.reading) == (120, whole.labels, whole.reading)
    np.testing.assert_array_equal(mixed.items[0].stack.array, whole.items[0].stack.array)


def swapped(text):
    return text.translate(str.maketrans(".,", ",."))


SPELLINGS = {
    "amount": [
        lambda x: f"${x:,.2f}" if x >= 0 else f"(${-x:,.2f})",
        lambda x: swapped(f"{x:,.2f}") + " €",
        lambda x: f"{x:,.2f}".replace(",", "\u202f"),
        lambda x: f"{x} kg",
    ],
    "share": [lambda x: f"{100 * x:g}%", lambda x: swapped(f"{100 * x:g} %"), str],
    "day": [f"{{:{style}}}".format for style in ("%d.%m.%Y", "%m/%d/%y", "%d-%m-%y", "%a, %d %b %Y", "%Y%m%dT000000")],
    "trip": [
        lambda s: f"{s // 3600}h {s // 60 % 60}m",
        lambda s: str(timedelta(seconds=s)),
        lambda s: f"{s // 3600}:{s // 60 % 60:02}",
    ],
    "town": [lambda town: town.replace(" ", "  "), lambda town: f" {town} ", lambda town: town.replace(" ", "\u00a0")],
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    random, count = np.random.default_rng(0), 80
    columns = {
        "amount": (random.integers(-4000, 12000, count) / 4).tolist(),
        "share": (random.integers(0, 16, count) / 16).tolist(),
        "day": [date(2019, 1, 1) + timedelta(day) for day in random.integers(0, 700, count).tolist()],
        "trip": (60 * random.integers(5, 600, count)).tolist(),
        "town": random.choice(["New York", "Salt Lake"], count).tolist(),
        "label": random.choice(["early", "late"], count).tolist(),
    }
    folder = tmp_path_factory.mktemp("clean")
    return columns, weights_from(write(folder / "t.csv", columns), folder / "run")


def weights_from(file, run):
    ladle.train("classifier", file, [*QUICK, "trainer.max_steps=3", "data.time=none", f"run.dir={run}"])
    return (run / "model" / "weights.safetensors").read_bytes()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=8, derandomize=True, deadline=None)
@given(st.fixed_dictionaries({name: st.sampled_from(own) for name, own in SPELLINGS.items()}), st.sampled_from(",;\t"))
def test_any_spelling_gives_the_same_model(clean, tmp_path_factory, spellings, delimiter):
    columns, weights = clean
    spelled = {name: list(map(spellings.get(name, str), cells)) for name, cells in columns.items()}
    assert weights_from(write("t.csv", spelled, delimiter), tmp_path_factory.mktemp("spelled") / "run") == weights
