import datasets
import numpy as np
import pytest

import ladle
from ladle.data.sources import open_source
from tests.support import COLOURS, blobs, picture, reviews, table

QUICK = {"trainer.max_steps": 30}
NAMES = list(COLOURS)  # They are not in alphabetical order.


def pictures(count, seed, labelled=True):
    classes = [number % 3 for number in range(count)]
    images = [picture(COLOURS[NAMES[one]], [seed, at]) for at, one in enumerate(classes)]
    features = datasets.Features({"img": datasets.Image(), "colour": datasets.ClassLabel(names=NAMES)})
    return datasets.Dataset.from_dict({"img": images, "colour": classes if labelled else [-1] * count}, features)


def test_pictures_keep_their_class_names_and_splits():
    splits = {"train": pictures(30, 0), "validation": pictures(9, 1), "test": pictures(12, 2)}
    run = ladle.train("classifier", datasets.DatasetDict(splits | {"unsupervised": pictures(6, 3, False)}), QUICK)
    assert run.results["counts"] == {"train": 30, "val": 9, "test": 12}
    assert run.model.predict(pictures(6, 4)).label.tolist() == NAMES * 2
    assert run.model.eval(pictures(6, 4))["accuracy"] == 1


def test_a_test_split_without_labels_is_not_scored():
    run = ladle.train("classifier", {"train": pictures(60, 0), "test": pictures(12, 2, False)}, QUICK)
    tested = [row["label"] for row in table(run.dir / "splits.csv") if row["split"] == "test"]
    assert set(tested) == set(NAMES)


@pytest.mark.parametrize("streams", [False, True])
def test_texts_are_read_beside_an_id(streams):
    texts, labels = reviews(120)
    data = datasets.Dataset.from_dict({"sentence": texts, "mood": labels, "idx": range(120)}).class_encode_column(
        "mood"
    )
    run = ladle.train("classifier", data.to_iterable_dataset() if streams else data, {"net": "text_conv", **QUICK})
    assert (run.model.classes, run.model.codec.modality) == (("bad", "good"), "text")


def test_a_list_of_classes_is_tags():
    data = (
        pictures(60, 0).map(lambda row: {"tags": [row["colour"], 3][: 1 + row["colour"] % 2]}).remove_columns("colour")
    )
    data = data.cast_column("tags", datasets.List(datasets.ClassLabel(names=[*NAMES, "odd"])))
    assert set(ladle.train("classifier", data, QUICK).model.classes) == {*NAMES, "odd"}


def test_a_column_of_vectors_is_the_input():
    x, y = blobs([30, 30], 0.3)
    data = datasets.Dataset.from_dict({"features": x, "kind": np.array(["b", "a"])[y]}).class_encode_column("kind")
    model = ladle.train("classifier", data).model
    assert model.predict(data).label.tolist() == ["b"] * 30 + ["a"] * 30


def test_sounds_are_read_from_the_dataset_itself(sounds):
    files = sorted(sounds.glob("*/*.wav"))
    stored = [{"bytes": file.read_bytes(), "path": file.name} for file in files]
    data = datasets.Dataset.from_dict({"audio": stored, "label": [f"{file.parent.name} Hz" for file in files]})
    model = ladle.train("classifier", data.cast_column("audio", datasets.Audio()), QUICK).model
    assert (model.codec.modality, len(model.classes)) == ("sound", 6)


def test_a_transform_is_not_dropped_in_silence():
    with pytest.raises(ladle.LadleError, match="transform"):
        ladle.train("classifier", pictures(9, 0).with_transform(lambda rows: rows))


def test_a_column_that_the_format_hides_is_no_input():
    data = datasets.Dataset.from_dict({"age": [3, 9, 4, 7] * 9, "leak": [0, 1] * 18, "label": ["a", "b"] * 18})
    assert open_source(data.with_format("torch", columns=["age", "label"])).reading.input == ["age"]
