import os
import pickle
import re
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

import ladle
from ladle.config.overrides import Override, parse
from tests.support import LADLE, ROOT, assert_same_run, blobs, cli, ended, refusal, results, spawn, wait_for

EXAMPLES = "--config-dir", ROOT / "examples" / "hydra"
JOB = "recipe=classifier", "data.path=data.npz", "trainer.max_steps=4", "callbacks=minimal"


@pytest.fixture(autouse=True)
def _data(_in_empty_folder):
    np.savez("data.npz", *blobs([30, 30]))


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def config(*words):
    return yaml.safe_load(cli("train", *words, "--cfg", "job").out)


def saved(run):
    return yaml.safe_load(Path(run, "config.yaml").read_text())


@pytest.mark.parametrize(
    "words",
    [
        ("--config-dir", "my conf", "recipe=classifier/digits"),
        ("hydra.searchpath=['file://my conf']", "recipe=classifier/digits"),
        ("recipe=my conf/mine.yaml",),
    ],
)
def test_a_users_group_files_are_found(words):
    write("my conf/mine.yaml", "defaults: [override /data: digits]")
    write("my conf/optim/gentle.yaml", "defaults: [sgd, _self_]\nlr: 0.007")
    optim = config(*words, "optim=gentle")["optim"]
    assert (optim["name"], optim["lr"], optim["momentum"]) == ("sgd", 0.007, 0.9)
    assert "Did you mean 'gentle'" in refusal("train", *words, "optim=gentel")


def test_a_recipe_picks_the_files_beside_it_and_python_takes_a_search_path():
    write("conf/mine.yaml", "defaults: [override /net: tiny]")
    write("conf/net/tiny.yaml", "defaults: [mlp, _self_]\nwidth: 3")
    assert config("recipe=conf/mine.yaml")["net"]["width"] == 3
    run = ladle.train("classifier", "data.npz", {"hydra.searchpath": ["conf"], "net": "tiny", "trainer.max_steps": 1})
    assert run.model.card.net["width"] == 3


@pytest.mark.parametrize("sign", ["", "+"])
def test_an_experiment_counts_as_typed(sign):
    found = config(*EXAMPLES, f"{sign}experiment=wide", "optim.lr=0.02")
    assert (found["net"]["width"], found["optim"]["_target_"], found["optim"]["lr"]) == (48, "torch.optim.RAdam", 0.02)
    write("conf/experiment/typo.yaml", "# @package _global_\noptim: {rl: 1}")
    assert "Did you mean 'optim.lr'" in refusal("train", "-cd", "conf", *JOB, "experiment=typo")
    assert "Did you mean 'wide'" in refusal("train", *EXAMPLES, "experiment=wid")


def test_an_experiment_overrides_a_preset_and_a_new_group_can_be_interpolated():
    write("conf/experiment/a.yaml", "# @package _global_\ndefaults: [/sizes: big]\nnet:\n  width: ${sizes.width}")
    write("conf/sizes/big.yaml", "width: 7")
    cli("train", "-cd", "conf", *JOB, "experiment=a", "hydra.run.dir=out/${sizes.width}")
    assert saved("out/7")["net"]["width"] == 7


def test_a_tilde_removes():
    added = "callbacks.mine._target_=x.Y", "logger=both", "optim.clip=1", "trainer.profiler=simple"
    removed = "~callbacks.mine", "~logger.wandb", "~optim.clip", "~trainer.profiler", "~callbacks.tiles", "~augment"
    found = config("recipe=classifier/digits", *added, *removed)
    assert ("mine" in found["callbacks"], "profiler" in found["trainer"]) == (False, False)
    assert (list(found["logger"]), found["optim"]["clip"]) == (["tensorboard"], None)
    assert (found["callbacks"]["tiles"]["every"], found["augment"]["rotate"]) == (None, 0)
    assert "cannot do without 'optim'" in refusal("train", *JOB, "~optim")


def test_partials_and_lists_of_targets():
    layers = "[{_target_: torch.nn.Linear, _args_: [6, 5]}, {_target_: torch.nn.ReLU}]"
    loss = "{_target_: torch.nn.functional.cross_entropy, _partial_: true, label_smoothing: 0.1}"
    words = ["net._target_=torch.nn.Sequential", f"net._args_={layers}", f"losses.more={loss}", "trainer.max_steps=2"]
    assert ladle.train("classifier", "data.npz", words).model.embed("data.npz").shape == (60, 5)


@pytest.mark.slow
def test_what_hydra_can_show():
    shown = yaml.safe_load(cli("train", *JOB, "hydra/launcher=joblib", "--cfg", "hydra", "--resolve").out)
    assert list(shown) == ["hydra"]
    assert shown["hydra"]["launcher"]["n_jobs"] == -1
    assert "extra of its name" in refusal("train", *JOB, "hydra/launcher=ray")
    assert "Add -m" in refusal("train", *JOB, "hydra/launcher=joblib")
    assert "optim: sgd" in ended(spawn(LADLE, "train", *JOB, "optim=sgd", "--info", "defaults-tree")).out


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("train recipe=classifier/dig", ["recipe=classifier/digits"]),
        ("train optim=m", ["optim=muon"]),
        ("train recipe=gan objective.cri", ["objective.critic_steps="]),
        ("predict ru", []),
    ],
)
def test_shell_completion(line, expected, monkeypatch):
    assert "complete " in cli("-sc", "install=bash").out
    monkeypatch.setenv("COMP_LINE", f"ladle {line}")
    assert cli("-sc", "query=bash").out.split() == expected


@pytest.mark.slow
def test_a_sweep_takes_odd_paths_and_hydras_folders_and_gives_the_mean_over_seeds():
    for name in ("it's (a).npz", "é=b.npz"):
        np.savez(name, *blobs([30, 30], spread=3))
    words = (
        "data.path=it's (a).npz,é=b.npz",
        "seed=0,1",
        "hydra.sweep.dir=all",
        "hydra.sweep.subdir=${seed}/${hydra.job.num}",
    )
    printed = cli("train", "-m", *JOB, "task.monitor=loss", *words).out
    scores = [results(f"all/{job}/{job}")["val"]["loss"] for job in (0, 1)]
    assert f"{np.mean(scores):.4g} ± {np.std(scores, ddof=1):.2g}" in re.search(r"data.path=it's.*±.*", printed)[0]
    assert saved("all/1/3")["data"]["path"].endswith("é=b.npz")


@pytest.mark.parametrize(("monitor", "best"), [("accuracy", max), ("loss", min)])
@pytest.mark.slow
def test_optuna_goes_the_way_of_the_monitor_and_outlives_a_failure(monitor, best):
    search = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=5", "hydra.sweeper.sampler.seed=1", "net.width=choice(8,0)"
    words = "optim.lr=tag(log,interval(1e-5,0.1))", f"task.monitor={monitor}", "run.dir=all"
    cli("train", "-m", *JOB, *search, *words, code=1)
    scores = [results(run.parent)["val"][monitor] for run in Path("all").glob("*/results.json")]
    assert len(set(scores)) > 1
    assert yaml.safe_load(Path("all/optimization_results.yaml").read_text())["best_value"] == best(scores)
    assert "needs hydra/sweeper=optuna" in refusal("train", "-m", *JOB, *words)


def test_the_slurm_example_composes():
    words = "-m", *EXAMPLES, "launch=slurm", *JOB, "seed=0,1", "--cfg", "all"
    shown = yaml.safe_load(cli("train", *words).out)
    assert shown["hydra"]["launcher"]["gpus_per_node"] == shown["trainer"]["devices"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["hydra/launcher=submitit_local", "launch=joblib"])
def test_optuna_on_a_launcher(launcher):
    words = *EXAMPLES, *JOB, "search=optuna", launcher, "hydra.sweeper.n_trials=2", "run.dir=all"
    printed = ended(spawn(LADLE, "train", *words)).out
    assert len(re.findall(r"optim.lr=\S+ data.batch_size=\d+ .* all/[01]$", printed, re.MULTILINE)) == 2
    assert saved("all/0")["optim"]["lr"] != saved("all/1")["optim"]["lr"]


@pytest.mark.slow
@pytest.mark.parametrize("whom", ["the sweep", "every process"])
def test_a_stopped_sweep_has_its_workers_save_and_end(whom):
    words = *JOB, "trainer.max_steps=100000", "callbacks.checkpoint.every=60minutes", "seed=0,1,2", "run.dir=all"
    process = spawn(LADLE, "train", "-m", *words, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    wait_for(lambda: len(list(Path("all").glob("*/metrics.csv"))) == 2, process)
    workers = psutil.Process(process.pid).children(recursive=True)
    for one in (process, *(workers if whom == "every process" else ())):
        one.terminate()
    assert "Traceback" not in ended(process, 143).err
    assert all(one.status() == psutil.STATUS_ZOMBIE for one in psutil.wait_procs(workers, timeout=20)[1])
    assert sorted(file.parts[1] for file in Path("all").glob("*/checkpoints/last.ckpt")) == ["0", "1"]
    assert not Path("all/2/config.yaml").exists()


@pytest.mark.slow
@pytest.mark.parametrize("devices", [1, 2])
def test_a_job_that_submitit_preempts_is_saved_requeued_and_exact(devices):
    words = (
        *JOB,
        "trainer.max_steps=200",
        "data.batch_size=16",
        "trainer.val_every=50steps",
        "callbacks.checkpoint.every=20steps",
        f"trainer.devices={devices}",
    )
    cli("train", *words, "trainer=cpu", "run.dir=whole")
    launcher = "hydra/launcher=submitit_local", "hydra.launcher.timeout_min=600"
    process = spawn(LADLE, "train", "-m", *words, "trainer=cpu", *launcher, "run.dir=all")
    wait_for(Path("all/0/checkpoints/last.ckpt").exists, process)
    (controller,) = psutil.Process(process.pid).children()
    os.kill(controller.children()[0].pid, signal.SIGUSR2)
    ended(process)
    assert "Resuming at step" in next(Path("all/.submitit").glob("*/*.err")).read_text()
    assert_same_run("whole", "all/0")


@pytest.mark.slow
def test_sweeps_over_null_and_over_a_glob():
    cli("train", *JOB, "run.dir=é_01")
    cli("train", "-m", *JOB, "init.path=null,é_01", "schedule=glob([c*,o*])", "run.dir=all")
    assert [bool(saved(run)["init"]["path"]) for run in sorted(Path("all").iterdir())] == [False, False, True, True]


def test_a_typed_option_replaces_an_experiments_target():
    write("conf/experiment/a.yaml", "# @package _global_\noptim: {_target_: torch.optim.RAdam, eps: 0.1}")
    assert config("-cd", "conf", *JOB, "experiment=a", "optim=sgd")["optim"] == config(*JOB, "optim=sgd")["optim"]


@pytest.mark.slow
def test_optuna_maximises_the_overlap_of_masks_and_reports_when_all_fail(masks):
    words = "train", "-m", "recipe=autoencoder/image_to_image", f"data.path={masks}", *JOB[2:], "run.dir=all"
    words += (
        "hydra/sweeper=optuna",
        "hydra.sweeper.n_trials=2",
        "optim.lr=choice(1e-6,1e-2)",
        "hydra/sweeper/sampler=grid",
        "trainer.max_steps=25",
    )
    cli(*words)
    scores = [results(f"all/{job}")["val"]["iou"] for job in (0, 1)]
    assert min(scores) < max(scores) == yaml.safe_load(Path("all/optimization_results.yaml").read_text())["best_value"]
    assert cli(*words, code=1).out.count("failed") == 2


@pytest.mark.parametrize(
    "value", [{"account": "x", "more": {"a": [1, None, "b,c"]}}, ["é", True, "1.10", "null"], "it's", "a\\b"]
)
def test_an_override_is_printed_as_hydra_reads_it(value):
    assert parse(str(override := Override("hydra.launcher.extra", value, "+"))) == [override]


def test_habits_that_cannot_work_name_their_cure():
    Path("mine.yaml").write_text("defaults: [override /task: classifier]\noptim: sgd\n")
    assert "override /optim: sgd" in refusal("train", "recipe=mine.yaml", "data=digits")
    assert "cannot do without" in refusal("train", "recipe=classifier/digits", "~callbacks.checkpoint")


@pytest.mark.parametrize(("words", "requeues"), [((), 100), (("hydra.launcher.max_num_timeout=0",), 0)])
def test_slurm_is_told_to_requeue_a_job_at_its_time_limit(words, requeues, monkeypatch):
    Path("sbatch").write_text("#!/bin/sh\nexit 1\n")
    Path("sbatch").chmod(0o755)
    Path("srun").symlink_to("sbatch")
    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    cli("train", "-m", *JOB, "hydra/launcher=submitit_slurm", *words, "run.dir=all", code=1)
    (submitted,) = Path("all/.submitit").glob("*.pkl")
    assert pickle.loads(submitted.read_bytes())._timeout_countdown == requeues
