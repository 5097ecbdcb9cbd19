"""From labels as people write them to classes, tags and numbers."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import TensorDataset

import ladle
from ladle.data import Classes, Reading, Tags, Values
from ladle.data.sources import open_source
from ladle.data.targets.guessing import why_regression
from tests.support import write_table

RANDOM = np.random.default_rng(0)
HAS = [[1, 0, 0], [1, 1, 0], [0, 0, 0], [0, 1, 1], [0, 1, 0], [0, 0, 1], [1, 0, 1]]
LISTS = [[name for name, on in zip("abc", row, strict=True) if on] for row in HAS]
INPUTS = RANDOM.normal(size=(len(HAS), 2))


def target_of(source, module=ladle.ClassifierDataModule, **settings):
    """What a task makes of some labels, and each item's encoded target."""
    data = module(source, **settings)
    index = data.settings.open(source)
    target = data.infer_target(index, None)
    return target, target.encode(index).array.tolist()


def with_labels(labels, **columns):
    return write_table("data.csv", x=RANDOM.normal(size=len(labels)).round(2), label=labels, **columns)


@pytest.mark.parametrize(
    "written", [*(mark.join for mark in ("|", ";", ",", ", ", " ", " | ")), str, json.dumps, np.array]
)
def test_a_column_of_lists(written):
    target, encoded = target_of(with_labels([str(written(tags)) for tags in LISTS]))
    assert (type(target), target.names, encoded) == (Tags, ("a", "b", "c"), HAS)


@pytest.mark.parametrize("labels", [LISTS, HAS])
def test_lists_in_json_lines(labels):
    Path("data.jsonl").write_text(
        "\n".join(json.dumps({"text": f"text {n}", "labels": own}) for n, own in enumerate(labels))
    )
    assert target_of("data.jsonl")[1] == HAS


@pytest.mark.parametrize("words", [("0", "1"), ("0.0", "1.0"), ("FALSE", "TRUE"), ("no", "yes"), ("", "x")])
@pytest.mark.parametrize("label", ["a,b,c", "[a, b, c]", ["a", "b", "c"]])
def test_columns_of_yes_and_no(words, label):
    write_table("data.csv", x=INPUTS[:, 0], **dict(zip("abc", np.array(words)[np.transpose(HAS)], strict=True)))
    assert target_of("data.csv", label=label) == (Tags(("a", "b", "c")), HAS)


def test_exactly_one_1_in_every_row_is_a_plain_class():
    Path("data.csv").write_text("x,hot dog,dog,a|b\n0.5,1,0,0\n0.1,0,0,1\n0.2,0,1,0\n0.3,,,\n")
    assert target_of("data.csv", label="hot dog,dog,a|b") == (Classes(("hot dog", "dog", "a|b")), [0, 2, 1, -1])


def test_a_gap_among_0_and_1_and_a_blank_split_have_no_label():
    Path("data.csv").write_text("x,a,b\n0.5,1,1\n0.1,NA,1\n0.2,0,0\n")
    assert target_of("data.csv", label="a,b")[1] == [[1, 1], [-1, -1], [0, 0]]
    path = with_labels(["a|b", "a", "", ""], split=["train", "train", "train", "test"])
    assert target_of(path)[1] == [[1, 1], [1, 0], [0, 0], [-1, -1]]


@pytest.mark.parametrize(
    "source",
    [
        (INPUTS, HAS),
        (INPUTS, np.array(HAS, bool)),
        (INPUTS, LISTS),
        (INPUTS, [set(tags) for tags in LISTS]),
        (INPUTS, np.array(LISTS, object)),
        (INPUTS, [np.flatnonzero(row).tolist() for row in HAS]),
        TensorDataset(torch.tensor(INPUTS), torch.tensor(HAS).float()),
        [{"x": row, "labels": tags} for row, tags in zip(INPUTS, LISTS, strict=True)],
    ],
)
def test_tags_in_memory(source):
    assert target_of(source)[1] == HAS


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["hot dog", "dog", "cat"], Classes),
        (["red circle", "blue circle", "red square", "blue square", "green square", "green circle"], Classes),
        (["Albany, NY", "Buffalo, NY", "Austin, TX", "Unknown"], Classes),
        (["1,5", "2", "2,5", "1"] * 3, Classes),
        (["16 0", "7 1 0", "7", "0", "16", "16 7", "1"], Tags),
        (["drama,war", "comedy,drama,music", "war,western", "horror"], Tags),
    ],
)
def test_names_with_spaces_or_commas_are_told_from_tags(labels, kind):
    assert type(target_of(with_labels(labels))[0]) is kind
    assert type(target_of("data.csv", force_labels=True)[0]) is Classes


def test_strings_in_an_array_stay_classes(capsys):
    assert target_of((INPUTS[:3], ["a|b", "a", "b"]))[0].names == ("a", "a|b", "b")
    assert "give a list for each item" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("labels", "are_amounts"),
    [
        (RANDOM.integers(100, 700, 1600), True),
        (RANDOM.integers(0, 600, 1600), True),
        (RANDOM.integers(15, 500, 20_000) * 1000, True),
        ([f"${price:,}" for price in RANDOM.integers(500, 5000, 300)], True),
        (["NA", "ask us", *RANDOM.normal(size=40)], True),
        (np.arange(6000) % 1000, False),
        (RANDOM.choice(RANDOM.integers(10**6, size=40), 2000), False),
        (RANDOM.integers(2, 11, 200) / 2, False),
    ],
)
def test_amounts_are_told_from_numbered_classes(labels, are_amounts):
    assert bool(why_regression(open_source(with_labels(labels)), whole_numbers=True)) == are_amounts


@pytest.mark.parametrize(
    "content",
    [
        "x,label\n0.5,1200\n0.25,250000\n",
        'x,label\n0.5,"$1,200"\n0.25,"$250,000"\n',
        "x;label\n0,5;1.200 €\n0,25;250.000 €\n",
        "x;label\n5;1 200,00\n2;250 000,00\n",
        "x\tlabel\n5\t1.2e3\n2\t2.5E+05\n",
    ],
)
def test_prices_as_people_write_them(content):
    Path("data.csv").write_text(content, encoding="utf-8")
    target, encoded = target_of("data.csv", ladle.RegressorDataModule)
    assert (type(target), target.names, encoded) == (Values, ("label",), [[1200], [250_000]])


def test_a_comma_that_nothing_explains_is_refused():
    Path("data.csv").write_text('x,label\n5,"1,200"\n2,"250,000"\n')
    with pytest.raises(ladle.LadleError, match="1,200 could be 1200 or 1"):
        target_of("data.csv", ladle.RegressorDataModule)


def test_several_numbers_from_columns_lists_and_arrays():
    numbers = [[1.5, 20], [-3, 4.25]]
    Path("data.csv").write_text("b;x;a\n20;7;1,5\n4,25;9;-3\n")
    Path("data.jsonl").write_text("\n".join(json.dumps({"text": "a text", "target": row}) for row in numbers))
    np.savez("data.npz", x=INPUTS[:2], a=[1.5, -3], b=[20, 4.25])
    for source, label, names in (
        ("data.csv", "a,b", ("a", "b")),
        ("data.npz", "a,b", ("a", "b")),
        ("data.jsonl", None, ("target0", "target1")),
        ((INPUTS[:2], numbers), None, ("y0", "y1")),
    ):
        target, encoded = target_of(source, ladle.RegressorDataModule, label=label)
        assert (target.names, encoded) == (names, numbers)


def test_label_columns_are_no_inputs_and_a_split_without_them_is_left_out():
    Path("train.csv").write_text("x,a,b\n0.5,1,1\n0.1,0,1\n")
    Path("test.csv").write_text("x\n0.7\n")
    index = open_source(".", Reading(label="a,b"))
    assert ([item.values.tolist() for item in index.items], index.splits) == ([[0.5], [0.1]], ["train"] * 2)
