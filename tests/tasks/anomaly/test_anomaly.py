"""`recipe=anomaly`, from the layouts that it takes to the verbs of its model."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import soundfile
from PIL import Image

import ladle
from ladle.tasks.anomaly.labels import is_defective
from tests.support import (
    assert_same_run,
    checkpoint,
    cli,
    exported,
    picture,
    refusal,
    results,
    table,
    tone,
    write_classes,
    write_table,
)

# Even with random weights, a conv net's patches tell a spot from noise.
TINY = "recipe=anomaly", "net=small_conv", "net.width=8", "data.size=16", "data.batch_size=8", "trainer=cpu"
SPOTS = {"white": 255, "black": 0}


def save(image, *parts):
    Path(*parts).parent.mkdir(parents=True, exist_ok=True)
    image.save(Path(*parts))


def part(seed, kind="good", size=(32, 64)):
    """A grey surface, and the mask of any spot on it."""
    pixels, mask = np.array(picture((128, 128, 128), seed, size)), np.zeros(size, np.uint8)
    if kind in SPOTS:
        top, left = np.random.default_rng(seed).integers(0, np.subtract(size, 8))
        pixels[top : top + 8, left : left + 8], mask[top : top + 8, left : left + 8] = SPOTS[kind], 255
    return Image.fromarray(pixels), Image.fromarray(mask)


def write_parts(folder, count, kind="good", first=0, masks=None, ending=""):
    for number in range(count):
        image, mask = part(first + number, kind)
        save(image, folder, f"{number:03}.png")
        if masks:
            save(mask, masks, f"{number:03}{ending}.png")


def train(data, *overrides, run="run", code=0):
    return cli("train", *TINY, f"data.path={data}", f"run.dir={run}", *overrides, code=code)


def splits(run="run"):
    return {(row["label"], row["split"]) for row in table(f"{run}/splits.csv")}


@pytest.fixture(scope="module")
def mvtec(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mvtec")
    write_parts(folder / "train/good", 40)
    write_parts(folder / "test/good", 10, first=100)
    for place, kind in enumerate(SPOTS):
        write_parts(folder / "test" / kind, 4, kind, 200 + 10 * place, folder / "ground_truth" / kind, "_mask")
    return folder


@pytest.fixture(scope="module")
def fitted(mvtec, tmp_path_factory):
    train(mvtec, "task.memory_size=300", run=(run := tmp_path_factory.mktemp("fitted")))
    return run


def test_mvtec_s_layout_is_scored_by_item_kind_and_pixel(mvtec, fitted):
    found = results(fitted)
    assert found["test"]["roc_auc"] == found["test"]["detection_rate"] == 1
    assert found["test"]["pixel_roc_auc"] > 0.9
    assert found["test"]["per_defect"] == {kind: {"detection_rate": 1, "items": 4} for kind in SPOTS}
    assert found["counts"] == {"train": 34, "val": 6, "test": 18}
    assert found["memory"] <= 300
    assert cli("eval", fitted, mvtec).json == found["test"]
    page = (fitted / "report.html").read_text()
    assert all(f'id="{name}"' in page for name in ("scores", "per_defect", "found", "misses", "false_alarms"))


def test_the_held_out_good_items_set_the_threshold_and_then_join_the_memory(mvtec, fitted):
    model, rows = ladle.load(fitted), table(fitted / "splits.csv")
    held_out = model.score([mvtec / row["input"] for row in rows if row["split"] == "val"])
    assert (
        held_out.score.mean() < results(fitted)["val"]["score"] < model.threshold < 2 * results(fitted)["val"]["score"]
    )
    assert model.score(mvtec / "test/good").unusual.mean() == results(fitted)["test"]["false_alarm_rate"]


def test_anomalib_s_layout_never_trains_on_defects():
    write_parts("data/good", 20)
    write_parts("data/white", 4, "white", 100, "data/mask/white")
    train("data")
    assert splits() == {("good", "train"), ("good", "val"), ("good", "test"), ("white", "test")}
    assert results("run")["test"]["pixel_roc_auc"] > 0.9


def test_five_good_images_are_enough_and_the_run_says_what_it_cannot_know():
    write_parts("data", 5)
    said = train("data")
    assert "has no defects" in said.out
    assert "does not beat" not in said.out
    write_parts("new/ok", 3, first=50)
    write_parts("new/white", 3, "white", 60)
    assert cli("eval", "run", "new").json["roc_auc"] == 1


def test_unclear_labels_bring_a_question():
    write_parts("data/shiny", 10)
    write_parts("data/white", 10, "white", 100)
    assert "data.good=NAME" in refusal("train", *TINY, "data.path=data")
    assert "shiny" in refusal("train", *TINY, "data.path=data", "data.good=shinny")
    train("data", "data.good=shiny")
    assert {split for label, split in splits() if label == "white"} == {"test"}


def test_a_small_spot_in_a_long_image_is_found_and_outlined_at_the_source_s_size(fitted):
    image, mask = part(7, "white", (32, 900))
    save(image, "new/spotted.png")
    Path("new/broken.png").write_text("no image")
    broken, spotted = cli("score", fitted, "new", "--maps", "maps", code=1).rows
    assert (broken["error"], broken["map"], spotted["unusual"]) == ("not an image", "", "true")
    drawn = np.asarray(Image.open(spotted["map"]))
    assert drawn.shape == (32, 900, 3)
    assert (drawn == (255, 0, 0)).all(axis=2).any()
    (found,) = ladle.load(fitted).score("new/spotted.png", maps=True)
    assert found.map.max() == pytest.approx(found.score)
    assert abs(found.map.max(axis=0).argmax() - np.nonzero(mask)[1].mean()) < 16  # Two patches.


def test_onnx_holds_the_memory(fitted):
    run, about = exported(fitted)
    tiles = np.stack([part(1, kind, (16, 16))[0] for kind in ("good", "white")])
    model = ladle.load(fitted)
    assert run(input=tiles)["score"] == pytest.approx(model.score(tiles).score, rel=1e-3)
    assert about["threshold"] == model.threshold


def test_a_stopped_fit_goes_on_from_its_memory(mvtec, fitted, signal_after):
    signal_after(2)
    train(mvtec, "task.memory_size=300", code=143)
    assert len(checkpoint("run")["state_dict"]["net.memory.rows"]) > 0
    cli("report", "run")
    assert "Resuming at step 2 of 5" in cli("resume", "run").err
    assert_same_run("run", fitted)


@pytest.mark.slow
def test_two_ranks_fill_the_memory_that_one_does(mvtec):
    train(mvtec, run="one")
    train(mvtec, "trainer.devices=2", run="two")
    assert checkpoint("two")["world_size"] == 2
    one, two = (ladle.load(run).score(mvtec / "test").score for run in ("one", "two"))
    assert two == pytest.approx(one, rel=1e-4)


@pytest.mark.parametrize("name", ["vit", "resnet", "timm"])
def test_pretrained_encoders_give_maps_and_their_models_stand_alone(name, mvtec, hub_model, backbone):
    net = ["net=timm", backbone[1][0]] if name == "timm" else ["net=hub", f"net.name={hub_model(name)}"]
    cli("train", "recipe=anomaly", f"data.path={mvtec}", "run.dir=run", "data.size=32", *net)
    assert results("run")["test"]["pixel_roc_auc"] > 0.8
    shutil.rmtree("backbone")
    assert ladle.load(shutil.move("run/model", "model")).eval(mvtec) == results("run")["test"] | {"clean_test": False}


def test_a_fault_late_in_a_long_recording_is_heard():
    Path("data").mkdir()
    for number in range(12):
        soundfile.write(f"data/{number}.wav", np.tile(tone(300 + number, seed=number), 4), 8000)
    said = train("data", "data.size=null", "data.length=0.5")
    assert "cut to length" not in said.err
    soundfile.write("good.wav", wave := np.tile(tone(305, seed=50), 12), 8000)
    soundfile.write("bad.wav", np.concatenate([wave[:-2000], tone(2000)]), 8000)
    good, bad = ladle.load("run").score(["good.wav", "bad.wav"], maps=True)
    assert bad.score > 1.5 * good.score
    assert bad.map.max(axis=0).argmax() > 0.8 * bad.map.shape[1]
    assert Path(cli("score", "run", "bad.wav", "--maps", "maps").rows[0]["map"]).exists()


def test_a_pretrained_encoder_hears_a_long_recording_to_its_end(sounds, hub_model):
    words = f"data.path={sounds}", "data.label=none", "net=hub", f"net.name={hub_model('whisper')}"
    cli("train", "recipe=anomaly", *words, "run.dir=run")
    soundfile.write("good.wav", wave := np.tile(tone(270), 12), 8000)
    soundfile.write("bad.wav", np.concatenate([wave[:-2000], np.random.default_rng(0).normal(0, 0.3, 2000)]), 8000)
    good, bad = ladle.load("run").score(["good.wav", "bad.wav"]).score
    assert bad > good


def test_a_table_s_rows_that_break_a_rule_are_found():
    random, fraud = np.random.default_rng(0), np.arange(600) < 30
    amount = random.uniform(0, 100, 600)
    tax = np.where(fraud, (amount + 50) % 100, amount) / 5
    write_table("sales.csv", amount=amount, tax=tax, shop=random.choice(["a", "b"], 600), label=fraud.astype(int))
    cli("train", "recipe=anomaly", "data.path=sales.csv", "run.dir=run")
    assert results("run")["test"]["roc_auc"] > 0.999 > 0.9 > results("run")["baseline"]["roc_auc"]
    assert [row["unusual"] for row in cli("score", "run", "sales.csv").rows[:30]] == ["true"] * 30


def test_texts_go_by_their_pooled_features(texts, hub_model):
    cli("train", "recipe=anomaly", f"data.path={texts}", f"net.name={hub_model('bert')}", "run.dir=run")
    assert {split for label, split in splits() if label == "bad"} == {"test"}
    assert results("run")["test"]["roc_auc"] > 0.7


@pytest.mark.filterwarnings("ignore")
def test_under_a_plain_trainer(mvtec):
    data = ladle.AnomalyDataModule(mvtec, size=16, batch_size=8)
    module, trainer = ladle.AnomalyModule(data.spec), pl.Trainer(max_epochs=1, logger=False, accelerator="cpu")
    trainer.fit(module, data)
    (scores,) = trainer.test(module, data)
    assert scores["test/roc_auc"] == scores["test/detection_rate"] == 1


def test_the_autoencoder_points_here(mvtec):
    said = cli("train", "recipe=autoencoder", f"data.path={mvtec}", "trainer.max_steps=1", "callbacks=minimal")
    assert "recipe=anomaly" in said.out


@pytest.mark.parametrize(
    ("folders", "trained", "defects"),
    [
        (["", "crack"], {""}, {"crack"}),
        (["train/1", "test/0", "test/1"], {"1"}, {"0"}),
        (["train", "test/OK", "test/NG"], {""}, {"NG"}),
        (["train/good", "train/crack", "val/good", "val/hole"], {"good"}, {"crack", "hole"}),
    ],
)
def test_which_items_are_good(folders, trained, defects):
    for place, folder in enumerate(folders):
        write_parts(f"data/{folder}", 6, first=10 * place)
    data = ladle.AnomalyDataModule("data", size=16).dataset
    assert set(data.labels[data.splits != "test"]) == trained
    assert set(data.labels[is_defective(data)]) == defects


def test_a_column_that_marks_anomalies_is_not_taken_as_an_input():
    write_table("log.csv", heat=np.linspace(1, 2, 40), load=np.linspace(3, 1, 40), is_anomaly=[0] * 38 + [1] * 2)
    assert "name it as data.label" in refusal("train", "recipe=anomaly", "data.path=log.csv")


def test_a_batch_has_fewer_images_where_each_is_many_tiles():
    for number in range(12):
        save(part(number, size=(16, 900))[0], f"data/{number}.png")
    assert ladle.AnomalyDataModule("data", size=16, batch_size=8).main_stream.batch_size == 3


def test_every_usual_name_means_good():
    for name, count in (("train/normal", 6), ("test/good", 2), ("test/0", 2)):
        write_classes(Path("parts"), {name: count}, seed=len(name))
    assert set(ladle.AnomalyDataModule("parts").spec.classes) == {"good", "normal"}


def test_true_can_name_the_good_label():
    write_table("parts.csv", size=np.arange(40) / 7, passed=["true"] * 36 + ["false"] * 4)
    assert ladle.AnomalyDataModule("parts.csv", label="passed", good=True).spec.classes == ("true",)
