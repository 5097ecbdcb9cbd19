import csv
import io
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ladle.data.codecs.image import ImageCodec
from ladle.data.reading import Reading
from ladle.data.sources import open_source
from ladle.data.spec import Spec
from ladle.data.targets.classes import Classes
from ladle.errors import LadleError
from ladle.tasks.metric.verification.pair_files import read_pairs
from ladle.tensors import Dataset
from tests.support import picture

PEOPLE = ("Ann_A", "Bo_B", "Zoë, 李")


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    root = tmp_path_factory.mktemp("copy")
    for person in PEOPLE:
        (root / "lfw" / person).mkdir(parents=True)
        for number in (1, 2):
            picture((9, 9, 9), number).save(root / "lfw" / person / f"{person}_{number:04}.jpg")
    return root


@pytest.fixture(scope="module")
def data(copy):
    return Dataset.decode(open_source(copy, Reading(name="lfw")), Spec(ImageCodec(shape=(3, 8, 8)), Classes()))


def read(content, data):
    Path("pairs.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    pairs = read_pairs(Path("pairs.txt"), data)
    return list(zip(pairs.a.tolist(), pairs.b.tolist(), pairs.same.tolist(), strict=True)), pairs.fold.tolist()


@pytest.mark.parametrize("gap", ["\t", " "])
def test_lfw_protocols(data, gap):
    body = "Ann_A 1 2\nAnn_A 1 Bo_B 2\nBo_B 2 1\nBo_B 1 Ann_A 2\n"
    expected = [(0, 1, True), (0, 3, False), (3, 2, True), (2, 1, False)]
    assert read(f"2 1\n{body}".replace(" ", gap), data) == (expected, [0, 0, 1, 1])
    assert read(f"2\n{body}".replace(" ", gap), data)[0] == expected


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    more=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.booleans()), max_size=5),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    top=st.sampled_from([[], [["a", "b", "same"]], [["My pairs"], [], [" A", "B ", "Same"]], [["x", "y", "match"]]]),
    truth=st.sampled_from([("0", "1"), ("FALSE", "TRUE"), ("no", "yes")]),
    form=st.sampled_from(["name", "windows", "absolute"]),
)
def test_a_table_reads_the_same_however_it_is_saved(data, more, delimiter, encoding, top, truth, form):
    pairs, text = [(0, 1, True), (0, 5, False), *more], io.StringIO()
    names = {
        "name": data.index.names,
        "windows": [name.replace("/", "\\") for name in data.index.names],
        "absolute": data.index.items,
    }[form]
    csv.writer(text, delimiter=delimiter).writerows([*top, *([names[a], names[b], truth[s]] for a, b, s in pairs), []])
    if encoding == "gb18030":  # One name is too little to guess it from.
        data = replace(data, index=replace(data.index, reading=Reading(encoding=encoding)))
    assert read(text.getvalue().encode(encoding), data)[0] == pairs


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\nAnn_A\t1\t3\nAnn_A\t1\tBo_B\t2\n", r"not in the data: Ann_A/Ann_A_0003 \(line 2\)"),
        ("2\nAnn_A\t1\t2\nAnn_A\t1\tBo_B\t2\n", "announces 4 pairs, but has 2"),
        ("1\nAnn_A\t1\t2\nAnn_A\t1\tBo_B\n", "line 3"),
        ("a,b,same\nx.jpg,y.jpg,1\nx.jpg,y.jpg,0\n", r"not in the data: x\.jpg \(line 2\)"),
        ("a,b,same\nx.jpg,y.jpg,maybe\n", "line 2: expected two images and 1 or 0"),
        ("x.jpg,y.jpg,maybe\nx.jpg,y.jpg,1\n", "line 1"),
        ("a,b,same\nx.jpg,y.jpg,1\n", "both matching and non-matching"),
        ("", "neither"),
    ],
)
def test_bad_files(data, content, message):
    with pytest.raises(LadleError, match=message):
        read(content, data)


@pytest.mark.parametrize(("name", "archive"), [("lfw", "lfw.tgz"), ("lfw_funneled", "lfw-funneled.tgz")])
def test_lfw_is_downloaded_and_unpacked(name, archive, copy, serve, tmp_path):
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(copy / "lfw", name)
    for protocol in ("pairs.txt", "pairsDevTrain.txt", "pairsDevTest.txt"):
        Path(protocol).write_text(protocol)
    serve(name)
    index = open_source(name)
    assert index.classes == PEOPLE
    assert (index.root / "pairsDevTest.txt").read_text() == "pairsDevTest.txt"
    assert open_source(tmp_path, Reading(name="lfw")).names == index.names
