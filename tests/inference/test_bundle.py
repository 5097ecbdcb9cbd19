"""Each bundle runs in a process that can import only what its requirements.txt names."""

import json
import re
import shutil
import subprocess
import sys
import venv
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from packaging.requirements import Requirement
from PIL import Image

import ladle
from ladle.inference.export import bundle as exporter
from tests.stand_in_faces import write_album
from tests.support import ROOT, blobs, cli, ended, picture, refusal, results, snapshot, spawn, write_table


def only_required(folder):
    """Return a folder with links to the installed packages that a bundle requires, and to no others."""
    site, waiting = Path("site"), re.findall(r"(?m)^\w.*", Path(folder, "requirements.txt").read_text())
    if not site.exists():
        site.mkdir()
        while waiting:
            if (one := Requirement(waiting.pop())).marker and not one.marker.evaluate():
                continue
            assert one.name not in ("torch", "ladle")
            package = distribution(one.name)
            if new := {file.parts[0] for file in package.files} - {"..", *(link.name for link in site.iterdir())}:
                waiting += package.requires or []
            for name in new:
                (site / name).symlink_to(package.locate_file(name))
    return site.absolute()


def bundled(*words, code=0):
    process = spawn(sys.executable, "-S", "bundle/predict.py", *words, PYTHONPATH=str(only_required("bundle")))
    return ended(process, code)


def cells(rows):
    """Numbers come on a scale on which the differences of large ones are relative."""

    def cell(text):
        return np.arcsinh(float(text)) if re.fullmatch(r"-?\d[\d.]*(e-?\d+)?", text) else text

    return {(number, name): cell(text) for number, row in enumerate(rows) for name, text in row.items()}


def assert_same_rows(run, verb, *words, code=0, is_main=True):
    expected = cli(verb, run, *words, code=code).rows
    found = bundled(*([] if is_main else ["--verb", verb]), *words, code=code).rows
    assert expected
    assert cells(found) == pytest.approx(cells(expected), abs=2e-3)


def assert_same_pictures(first, second, count):
    names = sorted(file.name for file in Path(first).iterdir())
    assert names == sorted(file.name for file in Path(second).iterdir())
    assert len(names) == count
    for name in names:
        one, other = (np.asarray(Image.open(Path(folder, name)), float) for folder in (first, second))
        assert (np.abs(one - other) > 1).mean() < 0.01


def train(recipe, data, *words):
    cli("train", f"recipe={recipe}", f"data.path={data}", "run.dir=run", *words)
    return cli("export", "run", "-o", "bundle")


@pytest.fixture
def photos(people):
    shutil.copytree(people / "p03", "photos")
    picture((90, 30, 200), 0, (37, 53)).save("photos/large.jpg")
    Path("photos/broken.png").write_bytes(b"no picture")
    return "photos"


def test_a_classifier_on_the_command_line_and_in_python(colour_run, photos):
    assert "differs from the model by at most" in cli("export", colour_run, "-o", "bundle").err
    for file in snapshot("bundle"):
        assert not re.search(f"{ROOT}|{colour_run.parent}|{Path.cwd()}".encode(), file.read_bytes()), file
    assert_same_rows(colour_run, "predict", photos, "--probs", "--unfamiliar", code=1)
    assert "need torch" in bundled(photos, "--maps", "maps", code=2).err
    assert "predict, embed" in bundled("--verb", "audit", photos, code=2).err
    assert "needs the module" in bundled(write_table("list.csv", image=["photos/0.png"]), code=2).err
    script = "import ladle; from bundle.predict import predict; print(predict('photos/0.png').label[0])"
    assert (
        ended(spawn(sys.executable, "-c", script)).out.strip()
        == ladle.load(colour_run).predict("photos/0.png").label[0]
    )

    assert ladle.outputs.is_bundle(Path("bundle"))
    Path("bundle/predict.py").write_text("# Edited.")
    assert "no earlier output" in refusal("export", colour_run, "-o", "bundle")
    assert "no earlier output" in refusal("export", colour_run, "-o", photos)
    assert "working directory" in refusal("export", colour_run, "-o", ".")
    assert "--int8 for a bundle" in refusal("export", colour_run, "-o", "model.onnx", "--int8")


@pytest.mark.slow
@pytest.mark.parametrize("task", ["tags", "regressor"])
def test_thresholds_and_intervals_go_along(unbroken, task, photos):
    cli("export", unbroken(task), "-o", "bundle")
    assert_same_rows(unbroken(task), "predict", photos, code=1)


@pytest.mark.slow
@pytest.mark.parametrize("net", ["trees", "tabm"])
def test_a_table_with_a_threshold(net):
    values, labels = blobs([170, 20], spread=2)
    days = [f"{number % 28 + 1} Jan 2024" for number in range(190)]
    columns = {"size": [f"{one:.2f} kg" for one in values[:, 0]], "kind": ["a", "b"] * 95, "day": days}
    steps = ["trainer.max_steps=20"] * (net == "tabm")
    train("classifier", write_table("rows.csv", **columns, label=labels), f"net={net}", "data.time=none", *steps)
    columns["size"][1:3] = "", "1500 g"
    assert ladle.load("run").threshold
    assert_same_rows("run", "predict", write_table("new.csv", **columns), "--probs", "--unfamiliar")


@pytest.mark.slow
def test_series():
    values = np.random.default_rng(0).normal(size=(60, 40)).cumsum(axis=1)
    np.savez("series.npz", x=values, y=np.arange(60) % 2)
    train("classifier", "series.npz", "net=rocket")
    assert_same_rows("run", "predict", "series.npz")


@pytest.mark.slow
def test_texts_of_any_length(texts, hub_model):
    train("classifier", texts, "net=hub", f"net.name={hub_model('bert')}")
    assert_same_rows("run", "predict", "great", "the food was a bit awful " * 9, "embed")
    assert_same_rows("run", "predict", texts)


@pytest.mark.slow
def test_sounds_through_a_pretrained_encoder(sounds, hub_model):
    train("classifier", sounds, "net=hub", f"net.name={hub_model('whisper')}")
    assert_same_rows("run", "predict", sounds / "200", "--probs")


@pytest.mark.slow
def test_several_inputs_with_gaps(people, hub_model):
    files = sorted(people.glob("*/*.png"))
    notes = [f"the food was a bit {word} {number}" for number in range(54) for word in ("great", "awful")]
    columns = {"image": files, "review": notes, "rooms": np.arange(108) % 5}
    nets = [f"net.image.name={hub_model('vit')}", f"net.text.name={hub_model('bert')}"]
    table = write_table("rows.csv", **columns, price=np.arange(108) % 2 + columns["rooms"] / 7)
    train("regressor", table, "data.label=price", "net=joint", *nets)
    files[0], notes[1] = "", ""
    assert_same_rows("run", "predict", write_table("new.csv", **columns))


@pytest.mark.slow
def test_faces_with_their_detector(face_models, monkeypatch):
    write_album(Path("album"), range(4), 3)
    train("metric/faces", "album", *face_models)
    first, second, *_ = sorted(Path("album").glob("*/*"))
    expected = cli("verify", "run", first, second).json
    assert bundled(first, second).json == expected | {"similarity": pytest.approx(expected["similarity"], abs=1e-4)}
    assert_same_rows("run", "search", "album", first, "-k", 1, is_main=False)
    monkeypatch.setenv("LADLE_CACHE", "cache")
    bundled("--verb", "search", "album", first)
    assert not Path("cache").exists()


@pytest.mark.slow
def test_anomalies_with_their_maps(unbroken, photos):
    cli("export", run := unbroken("anomaly"), "-o", "bundle")
    assert_same_rows(run, "score", photos, code=1)
    cli("score", run, photos, "--maps", "expected", code=1)
    bundled(photos, "--maps", "found", code=1)
    assert_same_pictures("expected", "found", 7)


@pytest.mark.slow
def test_a_segmenter(masks, photos):
    train("segmenter", masks, "net=unet", "trainer.max_steps=20")
    cli("predict", "run", masks / "images", "--masks", "expected")
    bundled(masks / "images", "--masks", "found")
    assert_same_pictures("expected", "found", 40)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "verb", "words", "count"),
    [
        ("gan", "sample", ["-n", 5, "--label", "p02", "--seed", 3], 5),
        ("translation", "translate", ["photos", "--to", "late"], 7),
        ("autoencoder", "reconstruct", ["photos"], 8),
    ],
)
def test_generators(unbroken, photos, task, verb, words, count):
    cli("export", unbroken(task), "-o", "bundle")
    cli(verb, unbroken(task), *words, "-o", "expected", code=(code := int("photos" in words)))
    bundled(*words, "-o", "found", code=code)
    assert_same_pictures("expected", "found", count)


@pytest.mark.slow
def test_a_pipeline_that_makes_sounds(sounds):
    cli("train", "recipe=autoencoder", f"data.path={sounds}", "trainer.max_steps=2", "net.width=2", "run.dir=first")
    train("gan", sounds, "data.encoder=first", "trainer.max_steps=2")
    cli("sample", "run", "-n", 2, "-o", "expected.wav")
    bundled("-n", 2, "-o", "found.wav")
    expected, found = (soundfile.read(f"{name}.wav")[0] for name in ("expected", "found"))
    assert np.corrcoef(expected, found)[0, 1] > 0.9
    assert_same_rows("run", "score", sounds / "200", is_main=False)


@pytest.mark.slow
def test_8_bits_shrink_a_bundle_and_their_cost_is_measured(colours):
    train("classifier", colours, "net=small_conv", "trainer.max_steps=30")
    full = Path("bundle/model/net.onnx").stat().st_size
    said = cli("export", "run", "-o", "bundle", "--int8").err
    assert (
        f"On {results('run')['counts']['val']} validation items, 8 bits take accuracy from 1 to 1. They change 0 labels"
        in said
    )
    assert Path("bundle/model/net.onnx").stat().st_size < full / 2
    assert [row["label"] for row in bundled(colours / "red").rows] == ["red"] * 20
    assert "not measured" in cli("export", shutil.move("run/model", "alone"), "-o", "bundle", "--int8").err


@pytest.mark.slow
def test_in_8_bits_an_answer_does_not_depend_on_the_other_inputs(texts, hub_model, monkeypatch):
    monkeypatch.setattr("ladle.inference.export.int8.LEAST_VALUES", 1)
    cli("train", "recipe=classifier", f"data.path={texts}", "net=hub", f"net.name={hub_model('bert')}", "run.dir=run")
    cli("export", "run", "-o", "bundle", "--int8")
    assert b"DynamicQuantizeLinear" in Path("bundle/model/net.onnx").read_bytes()
    assert bundled("great", "the food was awful " * 9).rows[0] == bundled("great").rows[0]


@pytest.mark.slow
def test_a_bundle_that_would_answer_otherwise_is_not_written(colour_run, monkeypatch):
    def with_another_temperature(path, content, write=exporter.write_json):
        write(path, content | {"spec": content["spec"] | {"temperature": 50.0}})

    monkeypatch.setattr(exporter, "write_json", with_another_temperature)
    assert "differ by" in cli("export", colour_run, "-o", "bundle", code=1).err
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_the_users_own_net_and_preprocessing_are_in_the_graph(colours):
    Path("own.py").write_text("def negative(batch):\n    return 1 - batch\n")
    overrides = {"net": torch.nn.Flatten, "data.preprocess._target_": "own.py:negative", "trainer.max_steps": 20}
    model = ladle.train("classifier", colours, overrides).model
    model.export("bundle")
    assert str(Path.cwd()) not in json.dumps(json.loads(Path("bundle/model/card.json").read_text()))
    Path("own.py").unlink()
    found = [float(row["confidence"]) for row in bundled(colours / "red").rows]
    np.testing.assert_allclose(found, model.predict(colours / "red").confidence, atol=1e-3)


@pytest.mark.slow
def test_a_bundle_installs_in_a_new_environment(texts, hub_model):
    train("classifier", texts, "net=hub", f"net.name={hub_model('bert')}")
    venv.create("env", with_pip=True)
    subprocess.run(["env/bin/pip", "install", "--quiet", "--requirement", "bundle/requirements.txt"], check=True)
    found = ended(spawn("env/bin/python", "-I", "bundle/predict.py", texts)).rows
    assert cells(found) == pytest.approx(cells(cli("predict", "run", texts).rows), abs=1e-3)
