"""The GAN of photos: `kid`, its judge, and the critic on pretrained features."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file

import ladle
from ladle.evaluation import feature_spaces
from ladle.evaluation.quality import kid
from ladle.report.summary import cannot_tell
from ladle.tasks.gan.variety import entropies
from tests.support import cli, exported, refusal, results, table, write_classes

SHORT = ["recipe=gan", "trainer.max_steps=4", "trainer.val_every=2steps", "net.width=4", "run.dir=run"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("photos"), {"red": 14, "blue": 14}, (50, 60))


def test_kid_is_the_unbiased_estimate_of_torchmetrics():
    from torchmetrics.image.kid import poly_mmd

    torch.manual_seed(0)
    a, b = torch.randn(40, 6).double(), torch.randn(40, 6).double() + 0.5
    assert kid(a, b).value == pytest.approx(poly_mmd(a, b).item())


def test_kid_of_small_sets_is_unbiased_and_its_interval_holds():
    torch.manual_seed(0)
    truth = kid(torch.randn(4000, 8) + 0.5, torch.randn(4000, 8)).value
    same = [kid(torch.randn(10, 8), torch.randn(10, 8)).value for _ in range(300)]
    other = [kid(torch.randn(100, 8) + 0.5, torch.randn(30, 8)).interval for _ in range(300)]
    assert abs(np.mean(same)) < 0.1 * truth
    assert 0.88 < np.mean([low < truth < high for low, high in other]) < 0.995


def test_a_baseline_inside_the_interval_is_pointed_out():
    interval = {"score": "frechet", "low": 15.0, "high": 18.0}
    assert "frechet cannot tell the model from the baseline" in cannot_tell(interval, {"frechet": 16.9})[0]
    assert not cannot_tell(interval, {"frechet": 18.1})


def test_a_judge_picks_the_checkpoint_and_changes_no_weight(photos, hub_model):
    judge, words = shutil.copytree(hub_model("vit"), "judge"), [*SHORT, f"data.path={photos}", "net.critic=null"]
    summary = cli("train", *words, "task.judge=judge").out
    found, logged = results("run"), [row for row in table("run/metrics.csv") if row["val/kid"]]
    assert (found["monitor"], found["interval"]["score"]) == ("kid", "kid")
    assert found["selected_step"] == int(min(logged, key=lambda row: float(row["val/kid"]))["step"])
    assert found["real"]["kid"] < found["test"]["kid"]
    assert "The 95% interval of kid" in summary
    assert cli("eval", "run", photos).json == found["test"]

    assert found["test"]["judge"] == str(Path(judge).absolute())
    assert "cannot change this: task.judge" in refusal("resume", "run", "task.judge=null")

    cli("train", *words, "task.judge=null", "run.dir=plain")
    assert [row["val/frechet"] for row in logged] == [row["val/frechet"] for row in table("plain/metrics.csv")]

    shutil.rmtree(judge)
    feature_spaces._loaded.cache_clear()
    alone = cli("eval", "run", photos)
    assert alone.json == {key: value for key, value in found["test"].items() if key not in ("kid", "judge")}
    assert "without the judge" in alone.err


def test_with_no_downloads_the_recipe_falls_back_and_can_be_repeated(photos):
    words = "train", *SHORT, f"data.path={photos}", "optim.lr=0.002", "run.resume=auto"
    assert "Going on with gan/conv. Cannot fetch" in cli(*words).err
    assert (results("run")["monitor"], ladle.load("run").card.net["name"]) == ("frechet", "conv")
    assert "already finished" in cli(*words).err
    cli(*words, "run.dir=next", "init.path=run")
    assert "Cannot fetch" in refusal(*words, "run.dir=other", "net=projected")


def test_the_pretrained_critic_stays_frozen_and_travels_with_the_model(photos, monkeypatch):
    create, made = timm.create_model, []

    def downloaded(name, pretrained, **options):
        net = create(name, pretrained=False, **options)
        made.extend([{key: value.clone() for key, value in net.state_dict().items()}] * pretrained)
        return net

    with monkeypatch.context() as patch:
        patch.setattr(timm, "create_model", downloaded)
        cli("train", *SHORT, f"data.path={photos}", "net.critic=test_resnet", "task.judge=null")
    saved, (pretrained,) = load_file("run/model/weights.safetensors"), made
    assert all(torch.equal(saved[f"discriminator.backbone.{key}"], value) for key, value in pretrained.items())
    model = ladle.load("run")
    assert model.sample(3, label="red").shape == (3, 50, 60, 3)
    found = exported("run", "--half", "discriminator")[0](input=model.sample(2))
    np.testing.assert_allclose(found["score"], model.score(model.sample(2)).score, atol=1e-4)
    assert exported("run")[0](code=np.zeros((1, 32), np.float32), label=np.array([1]))["output"].shape[0] == 1


def test_mistakes_are_named(photos, sounds, hub_model):
    words = "train", *SHORT, f"data.path={photos}"
    assert "Did you mean 'resnet18'" in refusal(*words, "net.critic=resnt18")
    assert "net.critic" in refusal(*words, "net.critic=hf-hub:timm/resnet18.a1_in1k")
    assert "grey or colour images" in refusal(*words, f"data.path={sounds}", f"task.judge={hub_model('vit')}")


def test_variety_counts_neither_other_classes_nor_changes_of_light():
    torch.manual_seed(0)
    real, classes = torch.rand(8, 3, 8, 8), torch.arange(8) % 2
    one_look_each = real[classes] + 0.01 * torch.rand_like(real)
    relit = one_look_each + torch.arange(8.0)[:, None, None, None]
    assert (entropies(real, classes) - entropies(one_look_each, classes) > 3).all()
    assert (entropies(real, classes) - entropies(relit, classes)).max() > 3
