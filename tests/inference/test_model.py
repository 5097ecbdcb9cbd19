import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import ladle
from ladle.inference.chunks import Chunker
from tests.support import blobs, cli, ended, refusal, results, spawn, table, write_classes


@pytest.fixture
def model_folder(colour_run):
    return Path(shutil.copytree(colour_run / "model", "shipped"))


def test_every_form_of_input_gives_the_same_answer(colour_run, colours):
    model, files = ladle.load(colour_run), sorted((colours / "red").iterdir())[:4]
    images = [Image.open(file) for file in files]
    pixels = np.stack(images)
    np.save("pixels.npy", pixels)
    expected = model.predict(files, probs=True)
    assert expected.label.tolist() == ["red"] * 4
    assert expected.input.tolist() == [str(file) for file in files]
    tensor = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    for inputs in (images, pixels, list(pixels), tensor, "pixels.npy", expected.input):
        np.testing.assert_allclose(model.predict(inputs, probs=True).probs, expected.probs, atol=1e-6)
    for one in (files[0], str(files[0]), images[0], pixels[0], tensor[0]):
        np.testing.assert_allclose(model.predict(one, probs=True).probs, expected.probs[:1], atol=1e-6)


def test_an_unreadable_input_keeps_its_row(colour_run, colours):
    Path("broken.png").write_text("no picture")
    inputs = ["broken.png", colours / "blue" / "000.png", "missing.png"]
    rows = cli("predict", colour_run, *inputs, "--probs", code=1).rows
    assert list(rows[0]) == ["input", "label", "confidence", "blue", "green", "red", "error"]
    assert [(row["label"], bool(row["confidence"]), row["error"]) for row in rows] == [
        ("", False, "not an image"),
        ("blue", True, ""),
        ("", False, "No such file or directory"),
    ]
    cli("embed", colour_run, *inputs, "-o", "codes.npz", code=1)
    assert np.isnan(np.load("codes.npz")["embeddings"]).all(axis=1).tolist() == [True, False, True]
    with pytest.raises(ladle.LadleError, match=r"broken\.png: not an image"):
        ladle.load(colour_run).embed(inputs)


def test_embed_searches_folders_in_order(colour_run, colours):
    cli("embed", colour_run, colours, "-o", "codes.npz")
    saved = np.load("codes.npz")
    assert saved["inputs"].tolist() == sorted(str(file) for file in colours.rglob("*.png"))
    np.testing.assert_array_equal(saved["embeddings"], ladle.load(colour_run).embed(colours))


def test_names_stay_text(tmp_path):
    write_classes(tmp_path / "data", {"=1+1": 4, "label": 4, '猫, "a"': 4})
    run = ladle.train("classifier", "data", ["trainer.max_steps=20"])
    cli("predict", run.dir, "data", "--probs", "-o", "out.csv", "--no-spreadsheet")
    rows = table("out.csv")
    assert list(rows[0])[3:] == ["=1+1", "label_", '猫, "a"', "error"]
    assert [row["label"] for row in rows[::4]] == ["=1+1", "label", '猫, "a"']
    assert cli("predict", run.dir, "data", "--spreadsheet").rows[0]["label"] == "'=1+1"


def test_an_output_never_replaces_an_input(colour_run):
    np.savez("data.npz", x=np.zeros((1, 16, 16, 3), np.uint8))
    assert "is data of this" in refusal("embed", colour_run, "data.npz", "-o", "./data.npz")


def test_a_slip_after_o_loses_no_photo(colour_run, colours):
    first, second, *_ = sorted(Path(shutil.copytree(colours / "red", "photos")).iterdir())
    photo = first.read_bytes()
    for words in (("predict", colour_run, second), ("embed", colour_run, second), ("compare", colour_run)):
        assert "no earlier output" in refusal(*words, "-o", first)
    assert "is data of this" in refusal("inspect", "photos", "-o", first)
    assert first.read_bytes() == photo
    for _ in range(2):
        assert "Wrote photos" in cli("predict", colour_run, "photos", "-o", "photos/labels.csv").err


def test_a_folder_of_runs_names_them(colour_run):
    shutil.copytree(colour_run, "runs/first")
    for path in ("runs", "runs/fist"):
        assert f"Finished runs there: {Path('runs/first')}." in refusal("predict", path, "photo.png")


def test_an_open_file_is_refused_as_such(colour_run, colours):
    with next((colours / "red").iterdir()).open("rb") as file, pytest.raises(ladle.LadleError, match="BufferedReader"):
        ladle.load(colour_run).predict(file)


def test_eval_on_a_copy_of_the_runs_data_is_the_recorded_test(colour_run, colours):
    outcome = cli("eval", colour_run, shutil.copytree(colours, "copy"))
    assert outcome.json == results(colour_run)["test"]
    assert "Warning" not in outcome.err


def test_eval_on_other_data_leaves_out_what_was_trained_on(colour_run, colours):
    write_classes(Path(shutil.copytree(colours, "more")), {"green": 25}, seed=1)
    outcome = cli("eval", colour_run, "more")
    assert outcome.json["copies"] == 34
    assert outcome.json["per_class"]["green"]["count"] == 25


def test_eval_takes_the_test_split_and_matches_classes_by_name(model_folder):
    write_classes(Path("other/train"), {"blue": 3})
    write_classes(Path("other/test"), {"red": 2}, seed=7)
    assert cli("eval", model_folder, "other").json["per_class"] == {"red": {"precision": 1, "recall": 1, "count": 2}}
    write_classes(Path("other/test"), {"pink": 1}, seed=8)
    assert "does not know the classes pink" in refusal("eval", model_folder, "other")


def test_a_model_is_used_without_lightning_or_hydra(model_folder, colours):
    script = (
        f"import sys, ladle; model = ladle.load('{model_folder}'); print(model.predict('{colours}').label[0]);"
        f"model.eval('{colours}'); print(*(name for name in sys.modules if name in ('pytorch_lightning', 'hydra')))"
    )
    assert ended(spawn(sys.executable, "-c", script)).out.split() == ["blue"]


@pytest.mark.skipif(sys.platform != "linux", reason="It reads what GNU OpenMP says of itself.")
def test_a_verb_s_threads_do_not_spin_against_the_decoders(model_folder, colours):
    process = spawn(sys.executable, "-m", "ladle", "predict", model_folder, colours, OMP_DISPLAY_ENV="verbose")
    assert "GOMP_SPINCOUNT = '0'" in ended(process).err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "Upgrade Ladle"),
        ({"spec": {"modality": "image"}}, "damaged"),
        ({"net": {"name": "mlp"}}, "do not fit"),
        ({"net": {"name": "hf-hub:someone/something"}}, "weights from elsewhere"),
        ({"task": "os.path"}, "Unknown task"),
    ],
)
def test_an_unsound_model_is_refused(model_folder, change, message):
    card = model_folder / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    assert message in refusal("predict", model_folder, "any.png")


def test_truncated_weights_and_missing_models_are_refused(model_folder):
    (model_folder / "weights.safetensors").write_bytes((model_folder / "weights.safetensors").read_bytes()[:-9])
    assert "damaged" in refusal("predict", model_folder, "any.png")
    assert "missing" in refusal("predict", "nowhere", "any.png")


def test_chunks_are_halved_when_memory_runs_out():
    sizes = []

    def double(batch):
        sizes.append(len(batch))
        torch.empty(2**60 if len(batch) > 3 else 1, dtype=torch.uint8)  # The real allocator's real error.
        return batch * 2

    assert Chunker(torch.device("cpu"), 16)(double, torch.arange(10)).tolist() == list(range(0, 20, 2))
    assert sizes == [10, 5, 2, 2, 2, 2, 2]
    with pytest.raises(ladle.LadleError, match="too little memory"):
        Chunker(torch.device("cpu"), 2)(lambda batch: torch.empty(2**60, dtype=torch.uint8), torch.arange(4))


def test_the_names_of_the_training_arrays_are_remembered():
    inputs, labels = blobs([20, 20])
    np.savez("data.npz", x=inputs * 0, y=labels * 0, scans=inputs, fine=labels)
    np.save("inputs.npy", inputs)
    np.save("answers.npy", labels)
    for path, names in (("data.npz", "data.input=scans data.label=fine"), ("inputs.npy", "data.label=answers.npy")):
        run = ladle.train("classifier", path, ["trainer.max_steps=20", *names.split()])
        assert run.model.eval(path) == run.results["test"]
        assert (run.model.predict(path).label == labels).mean() > 0.9


def test_flattened_images_are_not_taken_for_one_image(colour_run):
    errors = ladle.load(colour_run).predict(np.zeros((5, 3 * 16 * 16))).error
    assert errors.tolist() == ["expected an image, not a vector of 768 numbers"] * 5


def test_an_output_that_is_no_plain_file_stays_what_it_is(colour_run, colours):
    assert "is a folder" in refusal("predict", colour_run, colours, "-o", ".")
    os.mkfifo("pipe")
    reader = spawn("cat", "pipe")
    cli("predict", colour_run, colours, "-o", "pipe")
    assert (len(ended(reader).rows), Path("pipe").is_fifo()) == (60, True)


def test_a_file_of_labels_serves_only_its_own_inputs():
    for name, seed in (("train", 0), ("new", 1)):
        inputs, labels = blobs([30, 30], spread=0.1, seed=seed)
        np.save(f"x_{name}.npy", inputs[:: 1 - 2 * seed])
        np.save(f"y_{name}.npy", labels[:: 1 - 2 * seed])
    cli(
        "train",
        "recipe=classifier",
        "data.path=x_train.npy",
        "data.label=y_train.npy",
        "run.dir=run",
        "trainer.max_steps=20",
    )
    assert "y_train" not in Path("run/model/model.json").read_text()
    assert "--label" in refusal("eval", "run", "x_new.npy")
    assert cli("eval", "run", "x_new.npy", "--label", "y_new.npy").json["accuracy"] == 1


def test_a_table_with_groups_and_no_labels_is_known_again():
    rows = (f"{a},{b},p{number % 15}" for number, (a, b) in enumerate(blobs([60], length=2)[0]))
    Path("data.csv").write_text("\n".join(["a,b,group", *rows]))
    run = ladle.train("autoencoder", "data.csv", ["trainer.max_steps=1"])
    assert run.model.eval("data.csv") == run.results["test"]


def test_arrays_of_objects_as_pandas_makes_them(colours, colour_run):
    inputs, labels = blobs([20, 20])
    mixed = np.array([[*row.tolist(), bool(label)] for row, label in zip(inputs, labels, strict=True)], object)
    model = ladle.train("classifier", (mixed, labels), ["trainer.max_steps=20"]).model
    assert model.predict(mixed).label.tolist() == labels.tolist()
    assert set(ladle.load(colour_run).predict(np.array([*colours.glob("red/*")], object)).label) == {"red"}


def test_saving_a_model_loses_no_other_files(colour_run):
    Path("models").mkdir()
    Path("models/notes.txt").write_text("mine")
    with pytest.raises(ladle.LadleError, match="no earlier output"):
        ladle.load(colour_run).save("models")
    ladle.load(colour_run).save("models/colours")
    assert ladle.load("models/colours").classes == ladle.load(colour_run).classes
    assert Path("models/notes.txt").read_text() == "mine"


def test_an_output_that_is_a_link_is_written_through(colour_run, colours):
    Path("real.csv").touch()
    Path("link.csv").symlink_to("real.csv")
    cli("predict", colour_run, colours / "red", "-o", "link.csv")
    assert Path("real.csv").read_text().startswith("input,label")
