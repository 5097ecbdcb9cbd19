from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from PIL import Image
from safetensors.torch import load_file

import ladle
from tests.support import COLOURS, checkpoint, cli, refusal

CENTRES = np.array([[-4.0, 10.0], [4.0, 10.0], [0.0, 16.0]])
SMALL = ["net.width=32", "net.code_size=4", "trainer.val_every=1000steps"]


def mixture():
    labels = np.arange(3000) % 3
    return (CENTRES[labels] + np.random.default_rng(0).normal(size=(3000, 2))).astype(np.float32), labels


@pytest.fixture(scope="module")
def run(colours, tmp_path_factory):
    overrides = [
        "net.width=8",
        "net.hidden=32",
        "trainer.max_steps=350",
        "augment=none",
        "trainer.val_every=350steps",
        f"run.dir={tmp_path_factory.mktemp('run')}",
    ]
    return ladle.train("gan", colours, overrides)


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["non_saturating", "hinge", "wgan_gp objective.penalty=0.1", "relativistic"])
def test_each_objective_recovers_a_known_distribution(objective):
    run = ladle.train("gan", mixture(), [*SMALL, "trainer.max_steps=600", *f"objective={objective}".split()])
    for label, centre in enumerate(CENTRES):
        samples = run.model.sample(1000, label=label)
        np.testing.assert_allclose(samples.mean(axis=0), centre, atol=1)
        np.testing.assert_allclose(samples.std(axis=0), 1, atol=0.5)
    assert run.results["test"]["precision"] > run.results["baseline"]["precision"]


@pytest.mark.slow
def test_without_labels_it_finds_the_modes_itself():
    run = ladle.train("gan", mixture(), [*SMALL, "trainer.max_steps=800", "net.conditional=false"])
    distances = np.linalg.norm(run.model.sample(1000)[:, None] - CENTRES, axis=2)
    assert np.bincount(distances.argmin(axis=1)).min() > 200
    assert run.results["test"]["precision"] > run.results["baseline"]["precision"] + 0.25
    with pytest.raises(ladle.LadleError, match="without labels"):
        run.model.sample(1, label=0)


def test_samples_are_of_the_class_asked_for(run):
    for name, colour in COLOURS.items():
        np.testing.assert_allclose(run.model.sample(20, label=name).mean(axis=(0, 1, 2)), colour, atol=40)
    assert run.model.sample(6).mean(axis=(1, 2)).argmax(axis=1).tolist() == [2, 1, 0] * 2
    assert "Did you mean 'green'" in refusal("sample", run.dir, "-o", "out", "--label", "gren")


def test_a_seed_gives_the_same_samples_whatever_the_count_or_chunks(run, monkeypatch):
    many = run.model.sample(300, seed=1)
    np.testing.assert_array_equal(run.model.sample(5, seed=1), many[:5])
    assert (run.model.sample(5, seed=2) != many[:5]).any()
    np.testing.assert_array_equal(
        run.model.decode(np.random.default_rng(1).standard_normal((300, 64), np.float32)), many
    )
    model = ladle.load(run.dir)
    model.apply.size = 7  # As after running out of memory.
    np.testing.assert_array_equal(model.sample(300, seed=1), many)


def test_the_forms_of_output(run):
    for output in ("out", "out.npy", "out.png"):
        cli("sample", run.dir, "-n", 11, "-o", output)
    np.testing.assert_array_equal([Image.open(file) for file in sorted(Path("out").iterdir())], np.load("out.npy"))
    assert Image.open("out.png").size == (4 * 66 + 2, 3 * 66 + 2)
    assert "n should be greater than 0" in refusal("sample", run.dir, "-n", 0, "-o", "none")


def test_the_discriminator_is_usable_and_eval_agrees(run, colours):
    rows = cli("score", run.dir, colours).rows
    assert (list(rows[0]), len(rows)) == (["input", "score", "error"], 60)
    assert run.model.embed(colours).shape == (60, 32)
    assert run.model.eval(colours) == run.results["test"]
    assert run.results["baseline"].keys() == {"name", *run.results["test"]}


def test_the_discriminator_scores_what_it_was_shown_as_fake_higher():
    points = mixture()[0]
    model = ladle.train(
        "gan", points, [*SMALL, "trainer.max_steps=60", "optim.lr=1e-6", "task.critic_lr_scale=5000"]
    ).model
    assert model.score(model.sample(200)).score.mean() > model.score(points).score.mean() + 0.5


def test_the_moving_average_is_what_is_saved(run):
    weights, name = checkpoint(run.dir, "best")["state_dict"], "generator.up.head.0.weight"
    saved = load_file(run.dir / "model" / "weights.safetensors")[name]
    assert torch.equal(saved, weights[f"net.{name}"])
    assert 0 < (saved - weights[name]).norm() < 0.5 * saved.norm()


def test_ten_steps_are_ten_steps_with_every_option_on(colours):
    overrides = "objective=wgan_gp optim=adamw optim.clip=1 optim.accumulate=2 trainer.precision=bf16-mixed net.width=4"
    run = ladle.train("gan", colours, ["trainer.max_steps=10", "task.critic_lr_scale=2", *overrides.split()])
    generator, critic = checkpoint(run.dir)["optimizer_states"]
    assert (run.results["steps"], generator["state"][0]["step"], critic["state"][0]["step"]) == (10, 10, 30)
    assert critic["param_groups"][0]["lr"] == 2 * generator["param_groups"][0]["lr"]


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
def test_on_a_gpu(precision):
    run = ladle.train(
        "gan", mixture(), [*SMALL, "trainer.max_steps=600", "trainer=gpu", f"trainer.precision={precision}"]
    )
    np.testing.assert_allclose(run.model.sample(1000, label=0).mean(axis=0), CENTRES[0], atol=0.5)


@pytest.mark.filterwarnings("ignore")
def test_under_a_plain_trainer():
    data = ladle.GanDataModule(mixture())
    module, trainer = ladle.GanModule(data.spec, net={"width": 32}), pl.Trainer(max_steps=200, logger=False)
    before = trainer.test(module, data)[0]["test/frechet"]
    trainer.fit(module, data)
    assert trainer.global_step == 200
    assert trainer.test(module, data)[0]["test/frechet"] < before / 3


def test_a_generator_without_batch_norm():
    assert ladle.train("gan", "digits", ["net=mlp", "trainer.max_steps=2"]).model.sample(3).shape == (3, 8, 8, 1)
