"""One model learns from a table's photos, texts, sounds and values together."""

import base64
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import soundfile
from playwright.sync_api import expect

import ladle
from ladle.config.overrides import parse
from ladle.config.request import Request
from ladle.data.reading import Reading
from ladle.data.sources import open_source
from ladle.runs import selection
from ladle.server import limits
from tests.server.serving import choose, page_of, press, saved_rows, serving, type_in, wait_for_results
from tests.support import COLOURS, assert_same_run, cli, exported, picture, refusal, results, reviews, table, tone

COUNT = 240


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """A price goes by a photo's colour, a review's verdict, a size and a town, and not by `noise` or `title`."""
    folder, random = tmp_path_factory.mktemp("homes"), np.random.default_rng(0)
    (texts, verdicts), colours = reviews(COUNT), random.choice(["red", "blue"], COUNT)
    for row, colour in enumerate(colours):
        picture(COLOURS[colour], row).save(folder / f"{row}.png")
    frame = pd.DataFrame({"photo": [f"{row}.png" for row in range(COUNT)], "review": texts})
    frame["title"] = [" ".join(random.choice(["the", "food", "was", "a", "今天", "外卖"], 4)) for _ in range(COUNT)]
    frame["size"], frame["town"] = random.uniform(-1, 1, COUNT).round(2), random.choice(["Ely", "Rye"], COUNT)
    frame["noise"] = random.normal(size=COUNT).round(2)
    parts = [colours == "red", np.array(verdicts) == "good", frame["size"], frame.town == "Ely"]
    frame["price"] = 100 + 10 * np.sum(parts, axis=0) + random.normal(size=COUNT)
    frame.loc[[3, 8], "photo"], frame.loc[[5, 8], "review"] = [None, "lost.png"], None
    frame.to_csv(folder / "homes.csv", index=False)
    frame.assign(label=np.where(frame.pop("price") > 115, "dear", "cheap")).to_csv(folder / "kinds.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def tiny(hub_model):
    names = {"image": "resnet", "text": "bert", "sound": "wav2vec2"}
    return [*(f"net.{modality}.name={hub_model(name)}" for modality, name in names.items()), "data.size=24"]


@pytest.fixture(scope="module")
def run(homes, tiny):
    return ladle.train("regressor", homes / "homes.csv", [*tiny, "data.label=price", f"run.dir={homes}/run"])


@pytest.fixture(scope="module")
def classifier(homes, tiny):
    return ladle.train("classifier", homes / "kinds.csv", [*tiny, f"run.dir={homes}/classifier"])


def test_all_inputs_beat_the_best_one_and_no_row_is_lost(run, homes):
    assert [column.kind for column in run.model.codec.columns] == [
        "file",
        "text",
        "text",
        "number",
        "category",
        "number",
    ]
    assert sum(run.results["counts"].values()) == COUNT
    assert run.results["test"]["r2"] > 0.9 > 0.7 > run.results["baseline"]["r2"] > 0.2
    assert run.results["baseline"]["name"] == "columns alone"
    assert run.model.eval(homes / "homes.csv") == run.results["test"]


def test_the_report_says_how_much_each_input_matters(run):
    section = (run.dir / "report.html").read_text().partition("Which columns matter")[2]
    shares = {
        name: int(re.search(rf">{name}<.*?(\d+)%", section, re.S)[1]) for name in ("photo", "review", "title", "noise")
    }
    assert min(shares["photo"], shares["review"]) > 10 > 4 > max(shares["title"], shares["noise"])


def test_files_frames_and_the_suggested_example_give_the_same(run, homes):
    whole, frame = run.model.predict(homes / "homes.csv").prediction, pd.read_csv(homes / "homes.csv")
    frame["photo"] = f"{homes}/" + frame.photo
    for some in (frame.iloc[:9, ::-1], pl.from_pandas(frame[:9]), frame[:9].to_dict("records")):
        np.testing.assert_allclose(run.model.predict(some).prediction, whole[:9], rtol=1e-4)
    assert run.model.predict(frame.iloc[0]).prediction == pytest.approx(whole[:1], rel=1e-4)
    (example,) = cli("predict", run.dir, run.dir / "media" / "example_input.csv").rows
    assert np.isclose(whole, float(example["prediction"]), rtol=1e-4).any()


def test_what_is_missing_counts_as_typical(run, homes):
    Path("broken.png").write_text("no picture")
    rows = [f"{photo},great food,a,0,Ely,0" for photo in ("", "gone.png", "broken.png")]
    Path("new.csv").write_text("\n".join(["photo,review,title,size,town,noise", *rows, ",,,,,", rows[0]]))
    outcome = cli("predict", run.dir, "new.csv", code=1)
    assert [row["error"] for row in outcome.rows] == ["", "", "", "it is blank", ""]
    assert [float(row["prediction"]) for row in outcome.rows[:3]] == [pytest.approx(125, abs=5)] * 3
    assert all(name in outcome.err for name in ("gone.png", "broken.png"))
    shutil.copy(homes / "homes.csv", "moved.csv")
    assert "--root" in refusal("predict", run.dir, "moved.csv")


def test_a_photo_by_itself_is_answered(run):
    for colour in ("red", "blue"):
        picture(COLOURS[colour], 999).save(f"{colour}.png")
    outcome = cli("predict", run.dir, "red.png", "blue.png")
    assert float(outcome.rows[0]["prediction"]) - float(outcome.rows[1]["prediction"]) == pytest.approx(10, abs=3)
    assert "Only photo is given" in outcome.err


def test_the_model_folder_stands_alone_and_exports(run, homes):
    model = ladle.load(shutil.copytree(run.dir / "model", "shipped"))
    rows = model.collect(homes / "homes.csv").items[:9]
    found = exported("shipped")[0](input=model.codec.decode_all(rows)[0])["prediction"][:, 0]
    np.testing.assert_allclose(found, run.model.predict(homes / "homes.csv").prediction[:9], rtol=1e-3)


def test_a_classifier_and_its_audit(classifier, homes):
    assert classifier.results["test"]["accuracy"] > 0.85
    frame = pd.read_csv(homes / "kinds.csv").assign(photo=lambda own: f"{homes}/" + own.photo)
    dearest = pd.read_csv(homes / "homes.csv").price.idxmax()
    frame.loc[dearest, "label"] = "cheap"
    assert str(dearest) in classifier.model.audit(frame).input[:3]
    assert len(classifier.model.predict(homes / "kinds.csv", unfamiliar=True).unfamiliar) == COUNT


def test_folds_and_a_narrower_choice_of_inputs(homes, tiny):
    overrides = [*tiny, "data.label=price", "data.folds=2", "data.input=review,size"]
    run = ladle.train("regressor", homes / "homes.csv", overrides)
    assert [column.name for column in run.model.codec.columns] == ["review", "size"]
    assert len(table(run.dir / "out_of_fold.csv")) == COUNT
    assert np.mean(run.results["folds"]["scores"]) == pytest.approx(7.2, abs=0.7)  # The colour and the town are left.


def test_a_lost_model_is_rebuilt_without_the_encoders_sources(homes, hub_model):
    shutil.copytree(hub_model("bert"), "bert")
    command = ["recipe=regressor", f"data.path={homes}/homes.csv", "data.label=price", "data.input=review,town"]
    cli("train", *command, f"net.text.name={Path('bert').absolute()}", "run.dir=run")
    before = results("run")["test"]
    for folder in ("bert", "run/model"):
        shutil.rmtree(folder)
    cli("resume", "run")
    assert results("run")["test"] == before


def test_gradient_descent_resumes_exactly(homes, tiny, signal_after):
    command = ["train", "recipe=classifier", f"data.path={homes}/kinds.csv", *tiny, "trainer.max_steps=12"]
    cli(*command, "run.dir=whole")
    signal_after(5)
    cli(*command, "run.dir=stopped", code=128 + signal.SIGTERM)
    cli("resume", "stopped")
    assert_same_run("whole", "stopped")
    assert ladle.load("stopped").card.net["name"] == "joint"


def test_a_text_of_noise_does_not_hide_how_columns_interact(tiny):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(-1, 1, (600, 2)), columns=["a", "b"]).assign(text=reviews(600)[0])
    run = ladle.train("regressor", frame.assign(target=frame.a * frame.b), tiny)
    assert run.results["head"]["rounds"] > 0
    assert run.results["test"]["r2"] > 0.9
    rows = run.model.codec.decode_all(run.model.collect(frame).items)[0]
    found = exported(run.dir)[0](input=rows)["prediction"][:, 0]
    np.testing.assert_allclose(found, run.model.predict(frame).prediction, atol=1e-3)


def test_trees_correct_a_head_of_three_classes(tiny):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (600, 2)), columns=["a", "b"])
    labels = np.array(["low", "flat", "high"])[np.digitize(frame.a * frame.b, [-0.1, 0.1])]
    found = ladle.train("classifier", frame.assign(text=reviews(600)[0], label=labels), tiny).results
    assert found["head"]["rounds"] > 0
    assert found["test"]["accuracy"] > 0.85


def test_many_small_images_are_learnt_alone_unless_the_user_asks(homes, monkeypatch):
    monkeypatch.setattr(selection, "MOST_ENLARGED", 100)
    for extra, net in (([], "small_conv"), (["net=joint"], "joint")):
        found, _ = selection.candidates_for(Request.of(parse(["recipe=classifier", *extra])), homes / "kinds.csv")
        assert found[0].config["net"]["name"] == net


@pytest.mark.parametrize("count", [30, 130])
def test_a_small_table(homes, tiny, count):
    frame = pd.read_csv(homes / "homes.csv")[:count].drop(columns="photo")
    assert sum(ladle.train("regressor", frame, [*tiny, "data.label=price"]).results["counts"].values()) == count


def test_sounds_beside_values_with_tags(tiny):
    high, old = np.arange(80) % 2, np.arange(80) // 2 % 2
    for row in range(80):
        soundfile.write(f"{row}.wav", tone(300 + 1500 * high[row], seed=row), 8000)
    tags = [["clip", *["high"] * a, *["old"] * b] for a, b in zip(high, old, strict=True)]
    frame = pd.DataFrame(
        {"audio": [f"{row}.wav" for row in range(80)], "age": 20 + 40 * old + np.arange(80) % 7, "tags": tags}
    )
    run = ladle.train("classifier", frame, tiny)
    assert run.results["test"]["map"] > 0.95
    assert "audio" in exported(run.dir)[1]["input"]


def test_what_only_says_the_label_again_is_no_input():
    texts, labels = reviews(60)
    frame = pd.DataFrame(
        {"text": texts, "label": labels, "verdict_no": [1, 0] * 30, "fold": np.arange(60) % 5, "lang": "en"}
    )
    assert open_source(frame, Reading(takes_several=True)).items == texts


def test_a_net_of_one_input_and_a_machine_without_the_encoders_take_the_text_alone():
    texts, labels = reviews(60)
    pd.DataFrame({"text": texts, "stars": np.arange(60) % 7, "label": labels}).to_csv("t.csv", index=False)
    command = ["train", "recipe=classifier", "data.path=t.csv", "trainer.max_steps=2"]
    assert "other columns (stars)" in cli(*command, "net=text_conv").err
    assert "Going on with one input" in cli(*command, "run.dir=run").err
    assert ladle.load("run").codec.modality == "text"


def test_the_server_takes_rows_with_files(run, homes, monkeypatch):
    row = {"review": "great food", "title": "a", "size": 0.5, "town": "Ely", "noise": 0}
    expected = run.model.predict(pd.DataFrame([row | {"photo": str(homes / "0.png")}])).prediction[0]
    sent = row | {"photo": "data:image/png;base64," + base64.b64encode((homes / "0.png").read_bytes()).decode()}
    with serving(run.dir) as client:
        whole, without = client.post("/predict", json={"inputs": [sent, row | {"photo": None}]}).json()
        assert whole["prediction"] == pytest.approx(expected, rel=1e-4) != without["prediction"]
        by_path = client.post("/predict", json={"inputs": [row | {"photo": str(homes / "0.png")}]})
        assert (by_path.status_code, "base64" in by_path.text) == (400, True)

        monkeypatch.setitem(limits.MOST, "pixels", 100)
        assert client.post("/predict", json={"inputs": [sent]}).status_code == 413


def test_the_page_takes_a_row_with_its_photo_and_a_table_with_its_photos(run, homes, tab):
    frame = pd.read_csv(homes / "homes.csv")[:3]
    frame.to_csv("new.csv", index=False)
    expected = run.model.predict(frame.assign(photo=[str(homes / name) for name in frame.photo])).prediction
    with page_of(tab, run.dir):
        choose(tab, homes / "0.png", label="photo")
        for name in ("review", "title", "size", "town", "noise"):
            type_in(tab, name, str(frame[name][0]))
        press(tab, "Predict")
        expect(tab.locator("#results h2")).to_have_text(f"price: {expected[0]:.4g}")
        assert saved_rows(tab)[0]["photo"] == "0.png"
        choose(tab, "new.csv", homes / "0.png", homes / "1.png")
        wait_for_results(tab, 3)
        expect(tab.get_by_role("status")).to_contain_text("1 missing file as gaps: 2.png")
        assert [float(row["prediction"]) for row in saved_rows(tab)[:2]] == pytest.approx(expected[:2], rel=1e-4)
