"""People do their whole job on the page: in a real browser, at a phone's width, and by the keyboard alone."""

import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import soundfile
from PIL import Image
from playwright.sync_api import expect

import ladle
from ladle.data import Spec
from tests.server.serving import choose, page_of, press, saved, saved_files, saved_rows, type_in, wait_for_results
from tests.stand_in_faces import photo, write_album
from tests.support import blobs, cli, refusal, results, write_table

NAME = "=<img src=x onerror=alert(1)>猫.png"


def pixels(content):
    return np.asarray(Image.open(io.BytesIO(content)))


def numbers(rows, name):
    return pytest.approx([float(row[name]) for row in rows], rel=1e-4, abs=1e-5)


def test_photos_get_answers_that_can_be_saved(tab, colour_run, colours):
    files = [shutil.copy(colours / "red/000.png", NAME), colours / "blue/001.png", Path("broken.png")]
    files[2].write_bytes(b"no picture")
    with page_of(tab, colour_run):
        expect(tab.locator("#about")).to_have_text("This model takes images, and sorts them into blue, green, red.")
        expect(tab.locator("#scores")).to_contain_text(f"{results(colour_run)['test']['accuracy']:.1%}")
        choose(tab, *files)
        wait_for_results(tab, 3)
        expect(tab.locator("article").first).to_contain_text(NAME)
        choose(tab, *sorted(colours.glob("*/*.png")) * 5)  # One request could not hold so many.
        wait_for_results(tab, 303)
        rows = saved_rows(tab)
        assert [(row["input"], row["label"], row["error"]) for row in rows[:3]] == [
            (f"'{NAME}", "red", ""),
            ("001.png", "blue", ""),
            ("broken.png", "", "not an image"),
        ]
        assert [row["label"] for row in rows[3:63]] == ["blue"] * 20 + ["green"] * 20 + ["red"] * 20
        press(tab, "Embed")
        choose(tab, files[1])
        wait_for_results(tab, 1)
        assert numbers(saved_rows(tab), "embedding_1") == ladle.load(colour_run).embed(files[1])[:, 1].tolist()
        press(tab, "Predict")
        assert len(saved_rows(tab)) == 303


def test_a_table_comes_back_with_its_own_columns(tab, table_run):
    own = {"label": ["mine", "", "=1+1", 'a "b"\nc'], "size": [2.5, "", "large", -1], "kind": ["b", "", "c", "<i>"]}
    expected = cli("predict", table_run, write_table("new.csv", **own), code=1).rows
    book = openpyxl.Workbook()
    book.active.append(["Nothing here"])
    sheet = book.create_sheet("data")
    for row in (["size", "kind"], [2.5, "b"], [-1, "<i>"]):
        sheet.append(row)
    book.save("new.xlsx")
    Path("german.csv").write_text("size;kind\n2,5;b\n-1,0;<i>\n1,25;c\n")
    with page_of(tab, table_run):
        choose(tab, "new.csv")
        wait_for_results(tab, 4)
        expect(tab.get_by_role("status")).to_contain_text("'large' in size")
        rows = saved_rows(tab)
        assert [*rows[0]][:4] == ["label", "size", "kind", "model_label"]
        assert [row["label"] for row in rows] == ["mine", "", "'=1+1", 'a "b"\nc']
        assert [row["size"] for row in rows] == ["2.5", "", "large", "-1"]
        assert [(row["model_label"], row["error"]) for row in rows] == [
            (row["label"], row["error"]) for row in expected
        ]
        choose(tab, "new.xlsx")
        wait_for_results(tab, 2)
        assert [float(row["confidence"]) for row in saved_rows(tab)] == numbers(expected[::3], "confidence")
        choose(tab, "german.csv")
        wait_for_results(tab, 3)
        assert saved_rows(tab, ";")[0]["confidence"].startswith(expected[0]["confidence"][:5].replace(".", ","))
        type_in(tab, "size", "2.5")
        type_in(tab, "kind", "b")
        press(tab, "Predict")
        wait_for_results(tab, 1)
        (row,) = saved_rows(tab)
        assert (row["size"], row["kind"], row["label"]) == ("2.5", "b", expected[0]["label"])


def test_an_ambiguous_table_is_asked_about_and_no_results_are_lost(tab):
    Path("unclear.csv").write_text("size,kind\n2.500,b\n")
    values, labels = blobs([60, 60])
    sizes = [f"{one:.2f};{'bc'[row % 2]};{labels[row]}".replace(".", ",") for row, one in enumerate(values[:, 0])]
    Path("german.csv").write_text("\n".join(["size;kind;label", *sizes]))
    model = ladle.train("classifier", "german.csv", ["net=linear"]).model
    with page_of(tab, model):
        choose(tab, "unclear.csv")
        expect(tab.get_by_role("status")).to_contain_text("the option 'decimal'")
        type_in(tab, "Decimal mark", "c")
        wait_for_results(tab, 1)
        assert numbers(saved_rows(tab), "confidence") == [model.predict({"size": 2500, "kind": "b"}).confidence[0]]
        choose(tab, write_table("plain.csv", size=["2.5", "1.25"], kind=["b", "c"]))
        wait_for_results(tab, 2)
        expect(tab.get_by_label("Decimal mark")).to_have_value("")
        assert numbers(saved_rows(tab), "confidence") == model.predict("plain.csv").confidence.tolist()
        expect(tab.locator("#results .tools")).to_contain_text(["plain.csv: 2 results", "unclear.csv: 1 result"])


def test_a_job_goes_on_while_another_verb_is_shown_and_the_next_waits(tab, colour_run, colours):
    with page_of(tab, colour_run):
        choose(tab, *sorted(colours.glob("*/*.png")) * 2)
        tab.set_input_files("#files", colours / "red/000.png")
        tab.get_by_role("button", name="Embed").click()
        wait_for_results(tab, 121)
        press(tab, "Predict")
        assert len(saved_rows(tab)) == 121


def test_a_long_job_shows_its_progress_and_can_be_stopped(tab, table_run, monkeypatch):
    monkeypatch.setattr("ladle.server.worker.TURN_SECONDS", 0)
    with page_of(tab, table_run):
        choose(tab, write_table("long.csv", size=np.arange(50_000), kind=["b"] * 50_000))
        expect(tab.get_by_role("status")).to_contain_text("of 50,000 are done", timeout=60_000)
        assert tab.get_by_role("progressbar").evaluate("bar => bar.value > 0 && bar.max") == 50_000
        press(tab, "Stop")
        expect(tab.get_by_role("status")).to_contain_text("Stopped before the end")
        assert 0 < len(saved_rows(tab)) < 50_000


def test_texts_typed_and_in_a_table(tab, text_run, texts):
    with page_of(tab, text_run):
        type_in(tab, "Text", "<b>great")
        press(tab, "Predict")
        expect(tab.locator("article")).to_contain_text("<b>great")
        choose(tab, texts)
        wait_for_results(tab, 200)
        assert numbers(saved_rows(tab), "confidence") == ladle.load(text_run).predict(texts).confidence.tolist()


def test_every_tag_that_applies_is_shown(tab, people):
    files = sorted(people.glob("*/*.png"))
    tags = [json.dumps([*"abcdef"[: 4 + row % 3], *"g" * (row % 2)]) for row in range(len(files))]
    overrides = ["net=small_conv", "trainer.max_steps=2"]
    model = ladle.train("classifier", write_table("tags.csv", image=files, tags=tags), overrides).model
    target = replace(model.spec.target, thresholds=(0.0,) * 6 + (1.0,))
    with page_of(tab, model.with_card(replace(model.card, spec=Spec(model.codec, target)))):
        choose(tab, files[0])
        wait_for_results(tab, 1)
        assert sorted(tab.locator(".bar span:first-child").all_inner_texts()) == list("abcdef")


def test_several_targets(tab, unbroken, two):
    with page_of(tab, unbroken("regressor")):
        choose(tab, *two)
        wait_for_results(tab, 2)
        expect(tab.locator("article").first.locator("h2")).to_contain_text(["height: ", "wealth: "])
        assert (
            numbers(saved_rows(tab), "wealth_high")
            == ladle.load(unbroken("regressor")).predict(two).wealth_high.tolist()
        )


def test_faces_are_looked_up_in_a_gallery(tab, face_models, colour_run):
    run = ladle.train("metric/faces", write_album(Path("album"), range(3), 3), face_models)
    photo((1, 7, 10, 20, 80), (9, 0, 130, 60, 70)).save("two.png")
    photo().save("empty.png")
    with page_of(tab, run.dir, gallery="album"):
        choose(tab, "two.png", "empty.png")
        wait_for_results(tab, 3)
        titles = tab.locator("article h2").all_inner_texts()
        assert sorted(title[3:] for title in titles) == ["Nobody in the gallery", "p1"]
        expect(tab.locator(".marked span")).to_have_count(2)
        rows, expected = saved_rows(tab), cli("search", run.dir, "album", "two.png", "empty.png", "-k", 1, code=1).rows
        for key in ("same", "box", "error"):
            assert [row[key] for row in rows] == [row[key] for row in expected]
        assert sorted(row["label"] for row in rows) == ["", "", "p1"]
        assert "/" not in rows[0]["match"]
    assert "no verb 'search'" in refusal("serve", colour_run, "--gallery", "album", "--port", 0)


def test_products_are_compared_grouped_and_looked_up(tab, unbroken, people, two):
    model = ladle.load(unbroken("metric"))
    with page_of(tab, model, gallery=str(people)):
        choose(tab, two[1])
        wait_for_results(tab, 1)
        expect(tab.locator("article h2")).to_have_text("p11")
        press(tab, "Compare")
        choose(tab, two[0])
        choose(tab, two[1])
        wait_for_results(tab, 1)
        assert numbers(saved_rows(tab), "similarity") == [model.verify(*two)["similarity"]]
        press(tab, "Group")
        choose(tab, *(files := sorted(people.glob("p0[01]/*"))))
        wait_for_results(tab, 12)
        assert [int(row["cluster"] or 0) - 1 for row in saved_rows(tab)] == model.cluster(files).cluster.tolist()


def test_a_conditional_gan_samples_a_class_and_decodes(tab, unbroken):
    with page_of(tab, unbroken("gan")):
        type_in(tab, "Class", "p03")
        with tab.expect_request("**/sample?*") as request:
            press(tab, "Generate")
        wait_for_results(tab, 24)
        model, seed = ladle.load(unbroken("gan")), int(request.value.url.partition("seed=")[2].partition("&")[0])
        files, expected = saved_files(tab), model.sample(24, "p03", seed)
        np.testing.assert_array_equal([pixels(files[f"sample p03 ({at + 1}).png"]) for at in range(24)], expected)
        assert saved(tab, tab.get_by_role("link", name="Save sample p03 (2).png")) == files["sample p03 (2).png"]
        press(tab, "Decode")
        type_in(tab, "64 numbers", "1 " * 64)
        press(tab, "Decode")
        wait_for_results(tab, 1)
        np.testing.assert_array_equal(
            pixels(saved(tab, tab.get_by_role("link", name="Save"))), model.decode([1] * 64)[0]
        )


@pytest.mark.parametrize("task", ["translation", "autoencoder", "segmenter", "anomaly"])
def test_pictures_are_saved_singly_and_all_at_once(tab, unbroken, mask_run, people, task):
    model, files = ladle.load(mask_run if task == "segmenter" else unbroken(task)), sorted(people.glob("p0[01]/0.png"))
    ending, expected = {
        "translation": lambda: (f"-{model.classes[0]}", model.translate(files, model.classes[0])),
        "autoencoder": lambda: ("", model.reconstruct(files)),
        "segmenter": lambda: ("-mask", list(model.predict(files).mask)),
        "anomaly": lambda: ("-map", list(map(model.draw_map, files, model.score(files, maps=True).map))),
    }[task]()
    with page_of(tab, model):
        choose(tab, *files)
        wait_for_results(tab, 2)
        found, names = saved_files(tab), [f"0{ending}.png", f"0{ending} (2).png"]
        np.testing.assert_allclose([pixels(found[name]) for name in names], expected, atol=1)
        assert all(name.encode() in found["answers.csv"] for name in names)
        assert saved(tab, tab.get_by_role("link", name=f"Save {names[1]}")) == found[names[1]]


def test_sounds_are_played_and_saved(tab, sounds):
    run = ladle.train("autoencoder", sounds, ["trainer.max_steps=2", "net.width=2"])
    with page_of(tab, run.dir):
        choose(tab, sounds / "200/0.wav")
        wait_for_results(tab, 1)
        tab.wait_for_function("() => [...document.querySelectorAll('audio')].filter(one => one.duration).length == 2")
        wave, _ = soundfile.read(io.BytesIO(saved(tab, tab.get_by_role("link", name="Save 0.wav"))))
        np.testing.assert_allclose(wave, run.model.reconstruct(sounds / "200/0.wav")[0], atol=1e-3)
