import csv
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ladle
from ladle.data.labels import entries_of
from ladle.data.reading import Reading
from ladle.data.sources import open_source
from ladle.data.sources.tables import formats
from ladle.data.sources.tables.grid import Grid
from ladle.errors import LadleError
from tests.support import COLOURS, blobs, cli, picture, refusal, results, table, write_classes

CLEAN = "width,height,label\n1.5,20,007\n2.25,1000.5,NA\n-3,4,狗\n"
VALUES, LABELS = [[1.5, 20], [2.25, 1000.5], [-3, 4]], ["007", "NA", "狗"]


def read(content, name="table.csv", **reading):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return open_source(name, Reading(**reading))


def numbers(index):
    return [item.values.tolist() for item in index.items]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("1000.5", '"1,000.5"'),
        CLEAN.replace("20", "\uff12\uff10"),
        "Measurements of 2024\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        ",width,height,label\n0,1.5,20,007\n1,2.25,1000.5,NA\n2,-3,4,狗\n",
        "Label,ImageId,width,height\n007,8,1.5,20\nNA,5,2.25,1000.5\n狗,6,-3,4\n",
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "gb18030")),
    ],
)
def test_every_way_to_save_a_table_gives_the_same(content):
    index = read(content)
    assert (numbers(index), index.labels) == (VALUES, LABELS)


def test_a_table_without_a_header():
    index = read(CLEAN.partition("\n")[2] * 3)
    assert (numbers(index), index.labels) == (VALUES * 3, LABELS * 3)


def test_json_lines_and_xlsx():
    rows = [{"size": values, "label": label} for values, label in zip(VALUES, LABELS, strict=True)]
    book = openpyxl.Workbook()
    for row in (["A title"], [], ["width", "height", "label"], [*VALUES[0], 7], [*VALUES[1], "NA"], [*VALUES[2], "狗"]):
        book.active.append(row)
    book.active["C4"].number_format = "000"
    book.save("table.xlsx")
    for index in (read("\n".join(map(json.dumps, rows)), "table.jsonl"), open_source("table.xlsx")):
        assert (numbers(index), index.labels) == (VALUES, LABELS)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.lists(st.text("ab 好,;\t\"'\n=", min_size=1, max_size=12).map(str.strip).filter(bool), min_size=2, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_whatever_the_csv_module_writes_is_read_back(texts, delimiter, encoding, quoting, ending):
    labels, content = [("007", "NA")[row % 2] for row in range(len(texts))], io.StringIO()
    writer = csv.writer(content, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    writer.writerows([("text", "label"), *zip(texts, labels, strict=True)])
    index = read(content.getvalue().encode(encoding))
    assert (index.items, index.labels) == (texts, labels)


def test_stray_quotes_swallow_no_rows():
    texts = ['"Call me', "fine, thanks", 'she said "no"', 'a 5" nail"', "win now", "ok", "see you", "prize"]
    labels = ["ham", "spam"] * 4
    index = read("".join(f"{label}\t{text}\n" for label, text in zip(labels, texts, strict=True)), "messages")
    assert (index.items, index.labels) == (texts, labels)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,label,class\n1,x,p\n2,y,q\n", r"data\.label could be any of label, class"),
        ("a,b,label\n1,2,x\n3,4,5,y\n6,7,x\n", "line 3: it has 4 cells"),
        ('a,label\n"1,234",x\n"2,345",y\n', "1,234 could be 1234 or 1.234. Set data.decimal"),
        ("a;label\n1.5;x\n2,5;y\n1.250;y\n", "1.250 could be 1.25 or 1250"),
        ("a,label,split\n1,x,train\n2,y,later\n", "row 2: the split is 'later'"),
        ("age,sex,bmi,churn\n" + "31,m,22.5,0\n47,f,25.1,1\n" * 3, "could be any of sex, churn"),
        ("path,label\nan/image.png,cat\0\n", "is not text"),
        ("a,label\n", "has no rows"),
        (b"\x89\x00\x00\x00\x00\xff\xd8\x00", "is not text"),
    ],
)
def test_what_is_unclear_is_refused_with_the_reason(content, message):
    with pytest.raises(LadleError, match=message):
        read(content)


def test_the_user_settles_what_is_unclear():
    assert read("a,label\n5,cat\n2,cat|dog\n", force_labels=True).labels == ["cat", "cat|dog"]
    assert numbers(read("id,a,label\n7,1,x\n9,2,y\n", input="id,a")) == [[7, 1], [9, 2]]
    assert read("a,label,class\n1,x,p\n2,y,q\n", label="class").labels == ["p", "q"]
    with pytest.raises(LadleError, match=r"no column 'kind'.*a, label"):
        read("a,label\n1,x\n", label="kind")


def test_an_id_is_no_feature_and_a_measured_index_is():
    index = read("patientid,id_visit,uv_index,row_index,label\n17,5,3.5,8,x\n12,5,1,4,y\n")
    assert numbers(index) == [[3.5], [1]]


@pytest.mark.parametrize("header", ["4000,3998,3996,label", "0,1,2,label"])
def test_numbers_as_the_names_of_columns(header):
    assert read(f"{header}\n0.5,0.1,0.3,x\n0.7,0.2,0.9,y\n").labels == ["x", "y"]


def test_too_many_rows(monkeypatch):
    monkeypatch.setattr(formats, "MOST_ROWS", 3)
    with pytest.raises(LadleError, match="the limit is 3"):
        read(CLEAN)


@pytest.fixture
def kaggle():
    """The test pictures are numbered from 0 again, and have other colours than their namesakes."""
    for folder, shift in (("train", 0), ("test", 1)):
        Path("kaggle", folder).mkdir(parents=True)
        for number in range(30):
            picture([*COLOURS.values()][(number + shift) % 3], number).save(f"kaggle/{folder}/{number}.jpg")
    rows = [f"{number},{[*COLOURS][number % 3]}" for number in range(29)]
    Path("kaggle/train.csv").write_text("\n".join(["id,label", *rows, "29,", "77,red"]))
    Path("kaggle/test.csv").write_text("id\n5\n3\n99\n4\n")
    Path("kaggle/sample_submission.csv").write_text("id,label\n5,red\n")


def test_the_kaggle_layout(kaggle):
    said = cli("train", "recipe=classifier", "data.path=kaggle", "run.dir=run", "trainer.max_steps=40").err
    assert "Skipping 1 item that cannot be read: 77" in said
    assert "Skipping 1 item with no label: 29" in said
    assert sum(results("run")["counts"].values()) == 29
    rows = cli("predict", "run", "kaggle/test.csv", code=1).rows
    assert [(row["input"], row["label"]) for row in rows] == [("5", "red"), ("3", "green"), ("99", ""), ("4", "blue")]
    Path("other.csv").write_text("id,label\n" + "".join(f"{number},purple\n" for number in range(29)))
    assert "does not know the classes purple" in refusal("eval", "run", "other.csv", "--root", "kaggle/train")


def test_a_namesake_does_not_stand_in_for_a_missing_file(kaggle):
    Path("kaggle/test/5.jpg").unlink()
    assert [item.exists() for item in open_source("kaggle/test.csv").items] == [False, True, False, True]
    write_classes(Path("leaves"), {"oak": 2, "ash": 1})
    index = read("image_name,label\n000,oak\n001,oak\n000,ash\n001,ash\n", root="leaves")
    assert [item.parent.name if item.exists() else None for item in index.items] == ["oak", "oak", "ash", None]


def test_a_table_that_lists_no_files_does_not_hide_the_folders(capsys):
    write_classes(Path("data"), {"0": 2, "1": 2})
    Path("data/labels.csv").write_text("ClassId,Name\n0,stop\n1,give way\n")
    assert open_source("data").labels == ["0", "0", "1", "1"]
    assert "Going by the folders" in capsys.readouterr().err


def test_paths_from_windows_and_from_another_machine(kaggle):
    index = read("file,label\ntrain\\1.jpg,a\nD:\\work\\kaggle\\test\\2.jpg,b\n", root="kaggle")
    assert index.items == [Path("kaggle/train/1.jpg"), Path("kaggle/test/2.jpg")]
    with pytest.raises(LadleError, match=r"'1\.jpg' could be any of"):
        read("file,label\n1.jpg,a\n", root="kaggle")


@pytest.fixture
def measurements():
    inputs, labels = blobs([30, 30, 6], length=3)
    rows = [
        f"r{n},{a},{b},{c},k{label},g{n // 3}" for n, ((a, b, c), label) in enumerate(zip(inputs, labels, strict=True))
    ]
    Path("data.csv").write_text("\n".join(["id,a,b,c,label,group", *rows]))
    return inputs


def test_groups_stay_in_one_split_and_columns_go_by_name(measurements):
    run = ladle.train("classifier", "data.csv", ["trainer.max_steps=20"])
    splits = np.array([row["split"] for row in table(run.dir / "splits.csv")]).reshape(-1, 3)
    assert (splits == splits[:, :1]).all()
    Path("new.csv").write_text("c,note,a,b,id\n" + "".join(f"{c},9,{a},{b},n{a}\n" for a, b, c in measurements[:3]))
    found = run.model.predict("new.csv", probs=True)
    np.testing.assert_allclose(found.probs, run.model.predict(measurements[:3], probs=True).probs, atol=1e-6)
    assert found.input.tolist() == [f"n{a}" for a in measurements[:3, 0]]
    Path("renamed.csv").write_text("x,y,z\n1,2,3\n")
    assert "no column 'a'" in refusal("predict", run.dir, "renamed.csv")


def test_a_group_in_two_given_splits_is_refused():
    Path("data.csv").write_text("a,label,split,group\n5,x,train,p\n2,y,train,q\n3,x,test,p\n")
    assert "share the groups p" in refusal("train", "recipe=classifier", "data.path=data.csv")


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"classes": ["k0", "k2"]}, 36),
        ({"exclude": ["k0"]}, 36),
        ({"min_count": 7}, 60),
        ({"max_count": 12}, 30),
        ({"keep": lambda name, label: not name.endswith("0")}, 59),
    ],
)
def test_filters(measurements, options, kept):
    overrides = {f"data.filter.{key}": value for key, value in options.items()}
    run = ladle.train("classifier", "data.csv", {**overrides, "trainer.max_steps": 1, "data.group": "none"})
    assert sum(run.results["counts"].values()) == kept
    assert run.model.eval("data.csv") == run.results["test"]


def test_a_tag_may_hold_a_comma():
    rows = [{"text": "one sound", "tags": ["speech, male", "music"]}, {"text": "another", "tags": ["music"]}]
    index = read("\n".join(map(json.dumps, rows)), "table.jsonl", label="tags")
    assert [entries_of(label) for label in index.labels] == [row["tags"] for row in rows]


def test_a_last_column_that_is_mostly_blank_needs_no_header():
    index = read("1.5,3.5,\n2.5,4.5,\n0.5,1.5,5.5\n6.5,7.5,\n", label="none")
    np.testing.assert_array_equal(np.array(numbers(index))[:, 2], [np.nan, np.nan, 5.5, np.nan])


def test_a_name_in_camel_case_is_found_in_capitals():
    grid = Grid.of_values("the table", {"AGE": [1], "SIBSP": [2]})
    assert grid.column("data.input", "SibSp") == 1
