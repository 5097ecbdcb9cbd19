import json
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ladle
from ladle.learners.lightning import callbacks
from ladle.learners.lightning.arguments import REFUSED
from tests.runs.commands import TASKS, training
from tests.support import assert_same_run, blobs, checkpoint, cli, refusal, results, table

# 90 items to train on, which is five steps an epoch.
JOB = "train", "recipe=classifier", "data.path=data.npz", "data.batch_size=18", "trainer.max_epochs=3", "net.width=8"
JOB += "callbacks=minimal", "callbacks.scalars.every=1step"


@pytest.fixture(autouse=True)
def _data(_in_empty_folder):
    np.savez("data.npz", *blobs([60, 60], spread=2))


def column(run, key):
    return [float(row[key]) for row in table(f"{run}/metrics.csv") if row[key]]


@pytest.fixture
def resumes_exactly(signal_after):
    def check(*words):
        cli(*words, "run.dir=whole")
        signal_after(7)
        cli(*words, "run.dir=broken", code=143)
        cli("resume", "broken", "--trust-code")
        assert_same_run("whole", "broken")

    return check


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.slow
def test_fast_dev_run_goes_through_everything_once(task, people):
    cli(*training(task, people, "run"), "trainer.fast_dev_run=true")
    assert results("run")["steps"] == 1
    assert results("run")["counts"]["test"] <= 18


def test_limits_on_batches(resumes_exactly):
    limits = "trainer.limit_train_batches=3", "trainer.limit_val_batches=0.5", "trainer.limit_test_batches=1"
    resumes_exactly(*JOB, *limits, "data.batch_size=10")
    assert (results("whole")["steps"], results("whole")["counts"]) == (9, {"train": 90, "val": 6, "test": 10})
    assert len(column("whole", "val/loss")) == 3
    cli(*JOB, "trainer.overfit_batches=1", "run.dir=overfit")
    assert results("overfit")["counts"]["train"] == 18


def test_lightnings_own_arguments_take_effect(after_step, request):
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    seen = []
    after_step(1, lambda _: seen.extend([torch.is_anomaly_enabled(), torch.are_deterministic_algorithms_enabled()]))
    words = "profiler=simple", "detect_anomaly=true", "deterministic=true", "num_sanity_val_steps=1", "strategy=ddp"
    cli(*JOB, *(f"trainer.{word}" for word in (*words, "num_nodes=1", "min_epochs=9")), "run.dir=run")
    assert seen == [True, True]
    assert "run_training_batch" in Path("run/fit-profile.txt").read_text()
    assert len(column("run", "val/loss")) == 3


def test_a_time_limit_ends_the_run_with_a_model_and_a_warning():
    outcome = cli(*JOB, "trainer.max_time={seconds:0.001}", "trainer.max_epochs=1000", "run.dir=run")
    assert "is not exact" in outcome.err
    assert 0 < results("run")["selected_step"] == results("run")["steps"] < 100


@pytest.mark.parametrize(
    ("word", "cure"),
    [
        *((f"{key}=1", f"trainer.{key} cannot be used") for key in REFUSED),
        ("strategy=fsdp", "trainer.devices=N gives DDP"),
        ("num_nodes=2", "torchrun or srun"),
        ("devices=[0,1]", "CUDA_VISIBLE_DEVICES"),
        ("limit_val_batches=0", "data.folds"),
        ("profiler=simpel", "Did you mean 'simple'"),
        ("max_time=soon", "Lightning refuses"),
        ("fast_dev=true", "Did you mean 'trainer.fast_dev_run'"),
    ],
)
def test_an_argument_that_cannot_work_is_refused_with_the_cure(word, cure):
    assert cure in refusal(*JOB, f"trainer.{word}")
    assert not Path("runs").exists()


def test_any_optimizer_has_groups_clipping_and_an_exact_resume(resumes_exactly):
    own = "optim._target_=torch.optim.RMSprop", "optim._partial_=true", "optim.momentum=0.5", "optim.clip=0.1"
    resumes_exactly(*JOB, *own, "schedule=constant", "optim.groups.last.match=head", "optim.groups.last.lr=0.002")
    groups = checkpoint("whole")["optimizer_states"][0]["param_groups"]
    assert {(group["alpha"], group["momentum"], group["lr"]) for group in groups} == {
        (0.99, 0.5, 0.01),
        (0.99, 0.5, 0.002),
    }
    assert "needs a closure" in refusal(
        *JOB, "optim._target_=torch.optim.LBFGS", "net.depth=0", "optim.groups.a={match:head.bias,frozen:true}"
    )
    assert "does not fit" in refusal(*JOB, "optim._target_=torch.optim.SGD", "optim.momentun=1")


SCHEDULERS = "schedule._target_=torch.optim.lr_scheduler"


def test_a_scheduler_steps_by_epoch_and_one_cycle_by_step(resumes_exactly):
    cli(*JOB, "optim.lr=0.1", f"{SCHEDULERS}.StepLR", "schedule.step_size=1", "schedule.gamma=0.5", "run.dir=run")
    assert column("run", "lr") == pytest.approx(np.repeat([0.1, 0.05, 0.025], 5))

    resumes_exactly(*JOB, "optim.lr=0.1", f"{SCHEDULERS}.OneCycleLR")
    optimizer = torch.optim.AdamW([torch.zeros(1, requires_grad=True)])
    scheduler, expected = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=15), []
    for _ in range(15):
        expected.append(optimizer.param_groups[0].copy())
        optimizer.step()
        scheduler.step()
    assert column("whole", "lr/hidden") == pytest.approx([group["lr"] for group in expected])
    assert checkpoint("whole")["optimizer_states"][0]["param_groups"][0]["betas"] == expected[-1]["betas"]


@pytest.mark.slow
def test_plateaus_and_schedulers_in_a_row(resumes_exactly):
    never = "schedule.patience=0", "schedule.threshold=9", "schedule.factor=0.5", "task.monitor=accuracy"
    resumes_exactly(*JOB, "optim.lr=0.1", f"{SCHEDULERS}.ReduceLROnPlateau", *never)
    assert column("whole", "lr")[::5] == pytest.approx([0.1, 0.1, 0.05])
    start = "{_target_:torch.optim.lr_scheduler"
    inner = f"{start}.ConstantLR,factor:0.1}},{start}.ExponentialLR,gamma:0.5}}"
    words = f"{SCHEDULERS}.SequentialLR", f"schedule.schedulers=[{inner}]", "schedule.milestones=[1]"
    cli(*JOB, "optim.lr=0.1", *words, "run.dir=run")
    assert column("run", "lr")[::5] == pytest.approx([0.01, 0.1, 0.05])


def test_a_range_test_picks_the_rate_and_changes_nothing_else(people):
    command = *JOB, "optim=sgd", "run.resume=auto"
    cli(*command, "optim.lr=auto", "run.dir=auto")
    found, rate = json.loads(Path("auto/run.json").read_text())["range_test"], results("auto")["lr"]
    assert rate == pytest.approx(found["rates"][np.argmin(found["losses"])] / 10, rel=0.05)
    assert 1e-3 < rate == yaml.safe_load(Path("auto/config.yaml").read_text())["optim"]["lr"] < 1
    assert "The range test" in Path("auto/report.html").read_text()
    assert "already finished" in cli(*command, "optim.lr=auto", "run.dir=auto").err
    cli(*command, f"optim.lr={rate}", "run.dir=given")
    assert column("auto", "train/loss") == column("given", "train/loss")
    assert "a GAN or a plan" in refusal(*training("gan", people, "gan"), "optim.lr=auto")


LOGGING = """
import pytorch_lightning as pl

class Logging(pl.Callback):
    def on_train_batch_end(self, trainer, module, *_):
        module.log("mine/step", float(trainer.global_step))

    def on_validation_epoch_end(self, trainer, module):
        module.log("mine/validated", 2.0 * trainer.global_step)
"""


@pytest.mark.slow
def test_self_log_reaches_the_csv_and_every_logger(resumes_exactly, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    Path("my_logging.py").write_text(LOGGING)
    store = Path("mlruns").absolute().as_uri()
    mlflow = "logger.mlflow._target_=pytorch_lightning.loggers.MLFlowLogger", f"logger.mlflow.tracking_uri='{store}'"
    resumes_exactly(*JOB, "callbacks.mine._target_=my_logging.Logging", "logger=tensorboard", *mlflow)
    assert column("broken", "mine/step") == column("broken", "step") == list(range(1, 16))
    assert column("broken", "mine/validated") == [10, 20, 30]
    board = EventAccumulator("broken/tensorboard").Reload()
    assert [(event.step, event.value) for event in board.Scalars("mine/validated")] == [(5, 10), (10, 20), (15, 30)]

    client, run = MlflowClient(store), Path("broken/loggers/logger.mlflow").read_text()
    assert client.get_run(run).data.params["net/width"] == "8"
    for key in ("mine/step", "val/loss"):
        assert [one.value for one in client.get_metric_history(run, key)] == column("broken", key)
    assert client.get_run(run).data.metrics["test/accuracy"] == results("broken")["test"]["accuracy"]


def batch_size(batch):
    return len(batch["target"])


def stock(name, **arguments):
    section = {"_target_": f"pytorch_lightning.callbacks.{name}", **arguments}
    usual = {"data.batch_size": 18, "trainer.max_epochs": 3, "callbacks": "minimal", "callbacks.scalars.every": "1step"}
    return ladle.train("classifier", "data.npz", usual | {"callbacks.stock": section})


def in_csv(start):
    return lambda run: any(key.startswith(start) for key in table(run.dir / "metrics.csv")[0])


WORKING = {
    "DeviceStatsMonitor": ({}, in_csv("DeviceStatsMonitor")),
    "EarlyStopping": ({"monitor": "val/loss", "min_delta": 9, "patience": 1}, lambda run: run.results["steps"] == 10),
    "LearningRateMonitor": ({}, lambda run: column(run.dir, "lr-AdamW/hidden") == column(run.dir, "lr")),
    "ModelCheckpoint": ({"monitor": "val/loss"}, lambda run: len(list(run.dir.glob("lightning/*.ckpt"))) == 1),
    "ThroughputMonitor": ({"batch_size_fn": {"_target_": batch_size, "_partial_": True}}, in_csv("train/samples")),
    "Timer": ({"duration": {"seconds": 0.001}}, lambda run: run.results["steps"] < 15),
    **{
        name: ({}, lambda run: run.results["steps"] == 15)
        for name in (
            "LambdaCallback",
            "ModelSummary",
            "OnExceptionCheckpoint",
            "RichModelSummary",
            "RichProgressBar",
            "SpikeDetection",
            "TQDMProgressBar",
            "WeightAveraging",
            "EMAWeightAveraging",
        )
    },
}
BASES = {"Callback", "Checkpoint", "ProgressBar"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted(set(pl.callbacks.__all__) - BASES))
@pytest.mark.slow
def test_each_stock_callback_works_or_is_refused(name):
    if name in WORKING:
        arguments, holds = WORKING[name]
        assert holds(stock(name, **arguments))
    else:
        assert issubclass(getattr(pl.callbacks, name), tuple(callbacks.REFUSED))
        with pytest.raises(ladle.LadleError, match=f"{name} cannot be used"):
            stock(name)


def test_the_model_is_the_average_that_was_validated(resumes_exactly):
    average = "callbacks.average._target_=pytorch_lightning.callbacks.WeightAveraging"
    resumes_exactly(*JOB, average, "callbacks.checkpoint.every=1epoch")
    best, head = checkpoint("whole", "best"), ladle.load("whole").net.head.weight
    assert torch.equal(head, best["state_dict"]["net.head.weight"])
    assert not torch.equal(head, checkpoint("whole", "step-000010")["current_model_state"]["net.head.weight"])


@pytest.mark.slow
def test_an_average_over_a_frozen_encoder_resumes(resumes_exactly, backbone, colours):
    words = "recipe=classifier", f"data.path={colours}", *backbone[1], "trainer.max_steps=9", "callbacks=minimal"
    resumes_exactly("train", *words, "callbacks.average._target_=pytorch_lightning.callbacks.WeightAveraging")


def test_short_epochs_are_not_made_up_for_and_given_pairs_stay_whole(people):
    assert ladle.train("classifier", "data.npz", ["trainer.limit_train_batches=1"]).results["steps"] == 15
    Path("pairs.csv").write_text(
        "a,b,same\n" + "".join(f"p0{n}/0.png,p0{n // 2 * 2}/1.png,{1 - n % 2}\n" for n in range(6))
    )
    cli(*training("metric", people, "run"), "data.pairs=pairs.csv", "trainer.fast_dev_run=true")
    assert results("run")["test"]["pairs"] == 6
