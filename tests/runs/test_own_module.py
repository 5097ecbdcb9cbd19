import shutil
from pathlib import Path

import pytest
import torch

import ladle
from ladle import code_files
from tests.support import LADLE, cli, ended, history, refusal, results, spawn

pytestmark = pytest.mark.filterwarnings("ignore")
PACKAGES = ["pytorch_lightning", "lightning.pytorch"]


@pytest.fixture(autouse=True)
def _modules(_in_empty_folder):
    shutil.copy(Path(__file__).with_name("plain_modules.py"), "mine.py")


def words(run, *more, model="Classifier"):
    own = [f"model._target_=mine.py:{model}", "data._target_=mine.py:Data"]
    return [
        "train",
        "recipe=lightning",
        *own,
        "trainer.max_epochs=3",
        "trainer.log_every_n_steps=2",
        f"run.dir={run}",
        *more,
    ]


def weights(run, name="checkpoints/last.ckpt"):
    code_files.load(Path("mine.py"))
    return torch.load(f"{run}/{name}", weights_only=False)["state_dict"]


def assert_alike(first, second):
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)
    assert history(first) == history(second)
    assert results(first) | {"train_seconds": 0} == results(second) | {"train_seconds": 0}


@pytest.mark.parametrize("package", PACKAGES)
def test_a_module_is_trained_and_its_best_checkpoint_is_tested(package, monkeypatch):
    monkeypatch.setenv("PACKAGE", package)
    own = [f"callbacks.rate._target_={package}.callbacks.LearningRateMonitor", "trainer.gradient_clip_val=1"]
    own += [
        "model.optimizer._target_=torch.optim.SGD",
        "model.optimizer._partial_=true",
        "model.optimizer.momentum=0.9",
    ]
    own += ["model.activation._target_=torch.nn.Tanh", "data.name=digits", "task.monitor=distance", "task.mode=min"]
    printed = cli(*words("run", *own)).out
    assert "kept step 10, the best on distance" in printed
    assert results("run")["test"] == {"test_acc": pytest.approx(0.7, abs=0.3), "test_epochs": 2, "test_items": 25}
    assert torch.load("test_rows_in_TrainerFn.FITTING.pt") == torch.load("test_rows_in_TrainerFn.TESTING.pt")
    assert {"step", "epoch", "train_loss_step", "train_acc", "val_loss", "lr-SGD"} <= history("run")[0].keys()

    module = code_files.load(Path("mine.py")).module.Classifier.load_from_checkpoint(
        "run/model.ckpt", weights_only=False
    )
    assert (module.epochs, type(module.net[2])) == (2, torch.nn.Tanh)
    Path("run/report.html").unlink()
    cli("report", "run")
    assert all(name in Path("run/report.html").read_text() for name in ("test_acc", "val_loss", "recipe=lightning"))
    assert "load_from_checkpoint" in refusal("predict", "run", "mine.py")


@pytest.mark.parametrize(
    ("package", "model", "more"),
    [
        (PACKAGES[0], "Classifier", []),
        (PACKAGES[1], "Classifier", ["trainer.accumulate_grad_batches=3", "data.loader=own_generator"]),
        (PACKAGES[0], "Classifier", ["data.num_workers=1", "trainer.val_check_interval=2"]),
        (PACKAGES[0], "Classifier", ["data.loader=stream"]),
        (PACKAGES[0], "Gan", ["data.loader=counting", "trainer.max_steps=30"]),
        (PACKAGES[1], "Gan", []),
    ],
)
def test_a_resume_is_exact_within_an_epoch_and_at_its_end(package, model, more, monkeypatch):
    monkeypatch.setenv("PACKAGE", package)
    cli(*words("unbroken", *more, model=model))
    for step in (2, 5, 7, 9):
        Path(f"stop_{step}").touch()
    assert "resume run --trust-code" in cli(*words("run", *more, model=model), code=143).err
    assert "--trust-code" in refusal("resume", "run")
    said = [cli("resume", "run", "--trust-code", code=143).err for _ in range(3)]
    said.append(cli(*words("run", *more, "run.resume=auto", model=model)).err)
    assert all(f"Resuming at step {step}." in one for step, one in zip((2, 5, 7, 9), said, strict=True))
    assert "not exact" not in "".join(said)
    assert_alike("unbroken", "run")
    assert model != "Gan" or list(Path("run/media/samples").glob("*.png"))


def test_a_resume_that_cannot_be_exact_says_so():
    Path("stop_7").touch()
    cli(*words("run", "data.num_workers=1", "data.persistent_workers=true"), code=143)
    assert "This resume is not exact" in cli("resume", "run", "--trust-code").err
    assert results("run")["inexact_resumes"] == [7]


def test_a_finished_run_goes_on_for_longer_and_keeps_its_arguments():
    cli(*words("long", "trainer.max_epochs=4"))
    cli(*words("run"))
    assert "model.lr" in refusal("resume", "run", "--trust-code", "model.lr=0.5")
    cli("resume", "run", "--trust-code", "trainer.max_epochs=4")
    assert_alike("long", "run")


def test_optuna_searches_on_a_logged_score_in_the_direction_that_its_name_gives():
    sweep = [
        "-m",
        "hydra/sweeper=optuna",
        "hydra.sweeper.n_trials=4",
        "hydra.sweeper.n_jobs=1",
        "hydra.sweeper.sampler.seed=0",
    ]
    printed = cli(*words("sweep", *sweep, "model.lr=choice(0.0,0.1)", "task.monitor=val_acc")).out
    head, best, *_, worst = printed.splitlines()[-5:]
    assert (head.split()[1], best.split()[0], worst.split()[0]) == ("val_acc", "model.lr=0.1", "model.lr=0.0")
    assert "model.lr: 0.1" in Path("sweep/optimization_results.yaml").read_text()
    assert "test_acc" in cli("compare", "sweep").out


def test_objects_are_taken_from_python():
    mine = code_files.load(Path("mine.py")).module
    run = ladle.train("lightning", mine.Data(), {"model": mine.Classifier(), "trainer.max_epochs": 1})
    assert (run.results["monitor"], run.results["steps"]) == ("val_loss", 5)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["model.rate=1"], "unexpected keyword argument 'rate'"),
        (["model._target_=torch.nn.ReLU"], "should be a LightningModule"),
        (["data._target_=null"], "Name your DataModule"),
        (["optim.lr=0.1"], "Unknown key 'optim.lr'"),
        (["optim=sgd"], "Unknown key 'optim'"),
        (["task.monitor=distance"], "task.mode=min"),
        (["trainer.default_root_dir=x"], "Use run.dir"),
        (["callbacks.own._target_=lightning.pytorch.callbacks.LearningRateMonitor"], "pytorch_lightning.Callback"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(more, cause):
    assert cause in refusal(*words("run", *more))
    assert not Path("run").exists()


def test_a_score_that_is_not_logged_is_named_with_those_that_are():
    assert "val_acc" in refusal(*words("run", "task.monitor=val_accuracy"))


def test_a_mistake_in_a_step_shows_the_frames_of_the_user():
    Path("mine.py").write_text(Path("mine.py").read_text().replace("1 + 1 / self.epochs", "self.missing"))
    said = cli(*words("run"), code=1).err.partition("Traceback (most recent call last):\n")[2]
    assert "mine.py" in said.splitlines()[0]
    assert "src/ladle" not in said


@pytest.mark.slow
@pytest.mark.parametrize(("package", "model"), [(PACKAGES[1], "Classifier"), (PACKAGES[0], "Gan")])
def test_two_ranks_resume_exactly_and_test_each_item_once(package, model, monkeypatch):
    monkeypatch.setenv("PACKAGE", package)
    cli(*words("unbroken", "trainer.devices=2", model=model))
    Path("stop_4").touch()
    cli(*words("run", "trainer.devices=2", model=model), code=143)
    torchrun = [Path(LADLE).with_name("torchrun"), "--standalone", "--nproc-per-node=2", "-m", "ladle"]
    ended(spawn(*torchrun, "resume", "run", "--trust-code"))
    assert_alike("unbroken", "run")
    assert model == "Gan" or results("run")["test"]["test_items"] == 25


@pytest.mark.parametrize(("key", "last"), [("trainer.max_steps=7", "7"), ("trainer.check_val_every_n_epoch=2", "15")])
def test_the_last_step_is_validated(key, last):
    cli(*words("run", key))
    assert [row["step"] for row in history("run") if row["val_loss"]][-1] == last


def test_the_model_and_the_data_may_be_files_of_the_user_with_names_that_ladle_has_too():
    for group, content in (
        ("model", "_target_: mine.py:Classifier"),
        ("data", "_target_: mine.py:Data\nloader: stream"),
    ):
        Path("configs", group).mkdir(parents=True)
        Path("configs", group, "mnist.yaml").write_text(content)
    shown = cli(
        "train", "recipe=lightning", "-cd", "configs", "model=mnist", "data=mnist", "--cfg", "job", "-p", "data"
    )
    assert shown.out == "_target_: mine.py:Data\nloader: stream\n"
