import shutil
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest
from PIL import Image

import ladle
from ladle.data.codecs.faces.detector import Detector
from tests.stand_in_faces import face, photo, write_album
from tests.support import assert_same_run, cli, refusal, results

QUICK = "trainer.max_steps=4", "callbacks=minimal"
WIDE = 400, 200


@pytest.fixture(scope="module")
def model(face_models, tmp_path_factory):
    """From two people with one photo each, and away from its run and its sources."""
    folder = tmp_path_factory.mktemp("faces")
    run = ladle.train("metric/faces", write_album(folder / "two", [0, 1], 1), [*face_models, f"run.dir={folder}/run"])
    return shutil.copytree(run.dir / "model", folder / "model")


def left_of(box):
    return round(int(box.split()[0]) / 10) * 10


@pytest.mark.parametrize("data", ["album", "album/p0"], ids=["one photo each", "no labels"])
def test_with_little_the_threshold_is_the_nets_own(data, face_models):
    write_album(Path("album"), [0, 1], 1 if data == "album" else 3)
    printed = cli("train", "recipe=metric/faces", f"data.path={data}", *face_models, "run.dir=run").out
    assert "The threshold, 0.850, is the net's own" in printed
    assert (results("run")["test"], results("run")["steps"], ladle.load("run").threshold) == ({}, 0, 0.85)
    page = Path("run/report.html").read_text()
    cli("report", "run")
    assert "There is no score" in page == Path("run/report.html").read_text()
    assert cli("compare", "run").out.splitlines()[1].split() == ["run"]
    Path("run/results.json").unlink()
    assert cli("resume", "run").out == printed


def test_a_few_people_are_all_tested_and_odd_photos_are_named(face_models):
    write_album(Path("album"), range(3), 3)
    photo((7, 0, 150, 40, 120), (0, 9, 10, 10, 70), size=WIDE).save("album/p0/party.png")
    photo((8, 0, 50, 40, 90)).save("album/p1/misfiled.png")
    for number in range(5):
        photo(size=(100 + number, 100)).save(f"album/p2/landscape{number}.png")
    notes = cli("train", "recipe=metric/faces", "data.path=album", *face_models, "run.dir=run").err
    assert "1 item did not match any other with the same label, and may be misfiled: p1/misfiled.png." in notes
    assert "Skipping 5 items in which no face was found" in notes
    found = results("run")
    assert (found["counts"], found["picked_by_label"]) == ({"train": 0, "val": 0, "test": 11}, 1)
    assert cli("eval", "run", "album").json == pytest.approx(found["test"])
    page = Path("run/report.html").read_text()
    assert all(words in page for words in ("What the net sees", "p2/landscape4.png", "p0/party.png", "match no other"))


def test_under_a_protocol_no_label_picks_a_face(face_models):
    write_album(Path("album"), range(2), 2)
    photo((7, 0, 150, 40, 120), (0, 9, 10, 10, 70), size=WIDE).save("album/p0/party.png")
    Path("pairs.csv").write_text("a,b,same\np0/0.png,p0/party.png,1\np0/0.png,p1/0.png,0\n")
    run = ladle.train("metric/faces", "album", [*face_models, "data.pairs=pairs.csv"])
    assert run.results["test"]["accuracy"] == run.model.eval("album")["accuracy"] == 0.5


@pytest.mark.slow
def test_with_more_people_it_calibrates_and_drops_a_projection_that_does_not_win(face_models, signal_after):
    shutil.copytree(Path(face_models[0].partition("=")[2]).parent, "models")
    command = "train", "recipe=metric/faces", f"data.path={write_album(Path('album'), range(30), 2)}", *QUICK
    command += "data.detector=models/yunet.onnx", "net.path=models/sface.onnx"
    assert "That is no clear gain" in cli(*command, "run.dir=whole").out
    model = ladle.load("whole")
    assert not model.net.project
    assert 0.5 < model.threshold < 0.98
    assert results("whole")["test"]["roc_auc"] == 1

    signal_after(2)
    cli(*command, "run.dir=broken", code=143)
    shutil.rmtree("models")
    cli("resume", "broken")
    assert_same_run("whole", "broken")


@pytest.mark.slow
def test_a_projection_that_wins_is_kept(face_models):
    """Light from one side fools the net, and is easy to project away."""
    random = np.random.default_rng(0)
    for person, shot in np.ndindex(40, 4):
        pixels = face(person, shot) / 3 + 85 + random.uniform(-80, 80) * np.linspace(-1, 1, 112)[:, None]
        Path(f"crops/{person}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(f"crops/{person}/{shot}.png")
    words = [face_models[1], "trainer.max_steps=100", "task.monitor=map", "optim.lr=0.03", "callbacks=minimal"]
    run = ladle.train("metric", "crops", words)
    assert run.results["projection"]["kept"]
    assert run.results["test"]["map"] > run.results["pretrained"]["map"] + 0.2
    assert run.model.calibration.known is None, "The net's own rates do not hold behind a projection."


def test_search_and_embed_give_a_row_for_each_face(model):
    write_album(Path("known"), [0, 1], 2)
    photo((0, 5, 150, 40, 120), (4, 0, 10, 10, 70), (2, 5, 300, 100, 80), size=WIDE).save("group.png")
    photo().save("empty.png")

    def accepted():
        rows = cli("search", model, "known", "group.png", "empty.png", "-k", 1, code=1).rows
        assert list(rows[0])[-3:] == ["same", "box", "error"]
        assert (rows[3]["input"], rows[3]["same"], rows[3]["error"]) == ("empty.png", "", "no face was found")
        return {left_of(row["box"]): row["label"] if row["same"] == "true" else None for row in rows[:3]}

    assert accepted() == {150: "p0", 10: None, 300: None}
    write_album(Path("known"), [2], 1)
    assert accepted() == {150: "p0", 10: None, 300: "p2"}

    cli("embed", model, "group.png", "empty.png", "-o", "faces.npz", code=1)
    found = np.load("faces.npz")
    assert found["inputs"].tolist() == [*["group.png"] * 3, "empty.png"]
    assert np.isnan(found["embeddings"]).any(axis=1).tolist() == [False, False, False, True]
    np.testing.assert_allclose(found["box"][0], [150, 40, 120, 120], atol=4)
    assert ladle.load(model).embed("group.png").shape == (3, 16)


def test_a_gallery_takes_the_face_that_agrees_and_no_bystander(model, monkeypatch):
    write_album(Path("known"), [0], 2)
    photo((7, 0, 150, 40, 120), (0, 9, 10, 10, 70), size=WIDE).save("known/p0/party.png")
    photo((8, 0, 150, 40, 120), (9, 0, 10, 10, 70), size=WIDE).save("known/p0/absent.png")
    photo().save("known/p0/empty.png")
    loaded, queries = ladle.load(model), [photo((*who, 50, 40, 90)) for who in ((0, 9), (7, 0), (8, 0), (9, 0))]
    found = loaded.search("known", queries, k=1)
    assert (found.same.tolist(), found.match[0]) == ([True, False, False, False], "known/p0/party.png")

    looked, look = [], Detector.__call__
    monkeypatch.setattr(Detector, "__call__", lambda detector, pixels: looked.append(1) or look(detector, pixels))
    assert loaded.search("known", queries, k=1).tolist() == found.tolist()
    assert len(looked) == len(queries)


def test_two_people_who_are_always_together_give_the_same_one(model):
    Path("known/couple").mkdir(parents=True)
    for shot, (front, behind) in enumerate([(0, 1), (1, 0)]):
        photo((front, shot, 150, 40, 120), (behind, shot, 10, 10, 70), size=WIDE).save(f"known/couple/{shot}.png")
    assert ladle.load(model).search("known", [photo((who, 5, 50, 40, 90)) for who in (0, 1)]).same.sum() == 1


def test_verify_says_which_faces_it_compared(model):
    photo((0, 5, 150, 40, 120), (4, 0, 10, 10, 70), size=WIDE).save("group.png")
    photo((0, 6, 20, 60, 90)).save("one.png")
    photo().save("empty.png")
    outcome = cli("verify", model, "group.png", "one.png")
    assert outcome.json["same"]
    np.testing.assert_allclose(
        [outcome.json["box_a"], outcome.json["box_b"]], [[150, 40, 120, 120], [20, 60, 90, 90]], atol=4
    )
    assert "group.png has 2 faces" in outcome.err
    assert "empty.png: no face was found" in refusal("verify", model, "one.png", "empty.png")


def test_cluster_groups_faces_and_draws_each_group(model):
    write_album(Path("all"), [0, 1], 2)
    photo((1, 5, 150, 40, 120), (4, 0, 10, 10, 70), size=WIDE).save("all/q.png")
    photo().save("all/r.png")
    rows = cli("cluster", model, "all", "--sheets", "sheets", code=1).rows
    assert list(rows[0]) == ["input", "box", "cluster", "error"]
    assert [row["cluster"] for row in rows] == [*"11000", "", ""]
    assert [row["error"] for row in rows[-2:]] == ["", "no face was found"]
    assert sorted(file.name for file in Path("sheets").iterdir()) == ["0.png", "1.png", "alone.png"]
    Path("sheets/notes.txt").write_text("mine")
    assert "no earlier output" in refusal("cluster", model, "all", "--sheets", "sheets")
    assert ladle.load(model).cluster("all", threshold=-0.9).cluster.tolist() == [*[0] * 6, -1]
    assert ladle.load(model).cluster("all/r.png").cluster.tolist() == [-1]


@pytest.mark.parametrize(("recipe", "net"), [("classifier", "onnx"), ("metric", "small_conv")])
def test_other_recipes_and_nets_take_aligned_faces_too(recipe, net, face_models):
    album = write_album(Path("album"), range(6), 5)
    own = face_models[1:2] if net == "onnx" else ["data.size=16"]
    run = ladle.train(recipe, album, [f"net={net}", face_models[0], *own, *QUICK])
    assert run.model.eval(album)["accuracy"] == run.results["test"]["accuracy"]
    if recipe == "classifier":
        found = run.model.predict([photo((3, 9, 100, 80, 95)), photo()])
        assert (found.label[0], found.error.tolist()) == ("p3", ["", "no face was found"])


def test_a_damaged_detector_is_noticed(model):
    Path(shutil.copytree(model, "model"), "detector.onnx").write_bytes(b"")
    assert "detector.onnx is missing or damaged" in refusal("verify", "model", "a.png", "b.png")


def test_a_picture_on_the_wall_is_not_taken_for_the_person(model):
    Path("known/p0").mkdir(parents=True)
    for shot in range(3):
        photo((0, shot, 150, 40, 120), (7, 0, 10, 10, 70), size=WIDE).save(f"known/p0/{shot}.png")
    found = ladle.load(model).search("known", [photo((who, 5, 50, 40, 90)) for who in (0, 7)])
    assert found.same.tolist() == [True, False]


def test_an_assumed_rate_holds_for_strangers_that_lie_in_a_bell(model):
    calibration = ladle.load(model).calibration
    bell = NormalDist(0, 0.363 / NormalDist().inv_cdf(0.999))  # By SFace's own threshold, whatever net.threshold says.
    assert all(1 - bell.cdf(calibration.for_pair(far)) <= 1.001 * far for far in (0.1, 0.01, 1e-3, 1e-5))


def test_other_runs_build_on_a_face_run_that_trained_nothing(face_models):
    album = write_album(Path("album"), range(6), 3)
    for number in range(6):
        photo(size=(100 + number, 100)).save(f"album/p0/landscape{number}.png")
    ladle.train("metric/faces", album, [*face_models, "run.dir=faces"])
    cli("train", "recipe=metric", "data.path=album", "data.encoder=faces", "run.dir=second", *QUICK)
    assert len(cli("cluster", "second", "album/p1", "album/p2").rows) == 6
    assert "no training to change" in refusal("resume", "faces", "trainer.max_epochs=99")


def test_a_net_without_a_threshold_learns_from_views_of_unlabelled_faces(face_models):
    words = [*face_models[:2], "net.preprocessing=imagenet", "augment=photos", *QUICK]
    assert ladle.train("metric/faces", write_album(Path("album"), [0], 20) / "p0", words).results["steps"] == 4


def test_an_array_with_five_channels_keeps_its_row(model):
    pixels = np.array(photo((0, 0, 50, 40, 90)).convert("RGBA"))
    assert ladle.load(model).embed(pixels[None], details=True).error.tolist() == [""]
    pixels = np.dstack([pixels, pixels[..., :1]])
    assert ladle.load(model).embed(pixels[None], details=True).error.tolist() == ["expected 3 channels, not 5"]
