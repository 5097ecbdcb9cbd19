import shutil
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from PIL import Image

import ladle
from ladle.tasks.translation.scores import structure
from tests.support import COLOURS, cli, exported, refusal, results

SMALL = ["net.width=4", "net.critic=null", "net.critic_width=16", "task.judge=null"]


def square(colour, top, left, side=16):
    """On grey, which translation has to leave as it is."""
    pixels, unit = np.full((side, side, 3), 128, np.uint8), side // 16
    pixels[top * unit : (top + 6) * unit, left * unit : (left + 6) * unit] = COLOURS[colour]
    return pixels


def write_squares(folder, counts):
    random = np.random.default_rng(0)
    for (name, colour), count in counts.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            noisy = square(colour, *random.integers(1, 10, 2)) + random.integers(0, 12, (16, 16, 3), np.uint8)
            Image.fromarray(noisy).save(folder / name / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def squares(tmp_path_factory):
    return write_squares(tmp_path_factory.mktemp("squares"), {("red", "red"): 40, ("blue", "blue"): 60})


@pytest.fixture(scope="module")
def run(squares, tmp_path_factory):
    longer = ["trainer.max_steps=200", "optim.lr=0.003", "task.cycle=3", "trainer.precision=32"]
    return ladle.train("translation", squares, [*SMALL, *longer, f"run.dir={tmp_path_factory.mktemp('run')}"])


@pytest.mark.parametrize(("start", "goal"), [("red", "blue"), ("blue", "red")])
def test_it_changes_what_differs_between_the_sets_and_keeps_the_rest(run, start, goal):
    (made,) = run.model.translate(square(start, 4, 7), to=goal)
    assert made[5:9, 8:12].mean(axis=(0, 1)).argmax() == np.argmax(COLOURS[goal])
    assert np.abs(made[12:, :4] - 128.0).mean() < 25


def test_it_is_scored_beside_both_baselines_and_eval_agrees(run, squares):
    found = run.results
    assert found["test"]["kid"] < found["unchanged"]["kid"]
    assert found["test"]["kid"] == pytest.approx((found["test"]["kid_to_red"] + found["test"]["kid_to_blue"]) / 2)
    assert found["baseline"].keys() == {"name", *found["test"]}
    assert found["unchanged"]["structure"] == pytest.approx(1)
    assert run.model.eval(squares) == found["test"]
    assert (run.dir / "media" / "test" / "translations.png").exists()


def test_structure_follows_edges_and_not_colours():
    one, moved = (torch.tensor(square("red", *at)).permute(2, 0, 1)[None] / 255 for at in ((1, 1), (9, 9)))
    assert structure(one, 1 - one / 2).item() == pytest.approx(1)
    assert structure(one, moved).item() < 0.1


def test_images_come_back_at_their_own_size_and_a_bad_one_costs_no_other(run):
    Path("in").mkdir()
    Image.fromarray(large := square("red", 4, 7, side=160)[:, :150]).save("in/large.png")
    Image.new("L", (1, 300)).save("in/thin.jpg")
    Path("in/broken.png").write_text("no picture")
    assert "broken.png (not an image)" in cli("translate", run.dir, "in", "--to", "blue", "-o", "out", code=1).err
    assert {file.name: Image.open(file).size for file in Path("out").iterdir()} == {
        "large.png": (150, 160),
        "thin.png": (1, 300),
    }
    cli("translate", run.dir, "in/large.png", "--to", "blue", "-o", "one.png")
    np.testing.assert_array_equal(Image.open("one.png"), made := run.model.translate(large, "blue")[0])
    assert made[50:90, 80:120].mean(axis=(0, 1)).argmax() == 2
    assert "Did you mean 'blue'" in refusal("translate", run.dir, "in", "--to", "blu", "-o", "new")
    assert "for a single image" in refusal("translate", run.dir, "in", "--to", "blue", "-o", "all.png")
    assert "is data of this" in refusal("translate", run.dir, "in/large.png", "--to", "blue", "-o", "in/large.png")


@pytest.mark.parametrize("to", ["red", "blue"])
def test_each_direction_exports(run, to):
    images = np.stack([square("red", 2, 3), square("blue", 5, 5)])
    made = exported(run.dir, "--half", to)[0](input=images)["output"]
    np.testing.assert_allclose(made.transpose(0, 2, 3, 1) * 255, run.model.translate(images, to), atol=1)


def test_the_folders_of_cyclegan():
    counts = {("trainA", "red"): 9, ("trainB", "blue"): 7, ("testA", "red"): 3, ("testB", "blue"): 2}
    folder = write_squares(Path("data"), counts)
    cli("train", "recipe=translation", "data.path=data", *SMALL, "trainer.fast_dev_run=true", "run.dir=run")
    assert (ladle.load("run").classes, results("run")["counts"]["val"]) == (("A", "B"), 4)
    assert cli("eval", "run", folder).json == results("run")["test"]


def test_other_than_two_sets_are_refused_with_the_cure(colours, sounds):
    words = "train", "recipe=translation", *SMALL, "trainer.max_steps=1"
    assert "needs two sets" in refusal(*words, f"data.path={colours / 'red'}")
    cure = refusal(*words, f"data.path={colours}").split("'")[-2]
    cli(*words, f"data.path={colours}", cure)
    assert "does not take" in refusal(*words, f"data.path={sounds}")
    few = write_squares(Path("few"), {("red", "red"): 20, ("blue", "blue"): 3})
    assert "at least 2 of both sets" in refusal(*words, f"data.path={few}")


def test_a_judge_is_used_and_without_downloads_none_is(squares, hub_model):
    words = "train", "recipe=translation", f"data.path={squares}", "net.width=4", "trainer.max_steps=2"
    assert "Going on with translation/from_scratch" in cli(*words, "run.dir=plain").err
    judge = shutil.copytree(hub_model("resnet"), Path("judge").absolute())
    cli(*words, "net.critic=null", f"task.judge={judge}", "run.dir=judged")
    assert [results(run)["test"]["feature_space"] for run in ("plain", "judged")] == ["random-conv-v1", str(judge)]


@pytest.mark.filterwarnings("ignore")
def test_lightnings_sanity_check_may_see_only_one_set(monkeypatch):
    monkeypatch.setattr("ladle.core.data.pass_size", lambda *_: 1)
    folder = write_squares(Path("data"), {("a", "red"): 20, ("b", "blue"): 20})
    data = ladle.TranslationDataModule(folder, batch_size=2, val_fraction=0.3)
    module = ladle.TranslationModule(data.spec, net={"width": 4, "critic": None}, judge=None)
    pl.Trainer(max_epochs=1, logger=False, enable_checkpointing=False).fit(module, data)
    assert "kid" in module.val_scores
