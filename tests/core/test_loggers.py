"""With the real clients: wandb records offline, and both records are read back."""

import json
import math
import runpy
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml
from pytorch_lightning.loggers import CSVLogger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.runs.commands import TASKS, training
from tests.support import LADLE, ROOT, cli, ended, results, same_weights, spawn, table
from tests.wandb_server import wandb_server

WATCHED = [f"callbacks.{name}.every=1epoch" for name in ("histograms", "tiles", "gradient_norms")]


@pytest.fixture(autouse=True)
def _logged_out(tmp_path, monkeypatch):
    for name in (
        "WANDB_API_KEY",
        "WANDB_MODE",
        "WANDB_IDENTITY_TOKEN_FILE",
        "NETRC",
        "WANDB_BASE_URL",
        "XDG_CONFIG_HOME",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")


def recorded(run):
    """The records of each of a run's stretches, by type."""
    records = {}
    for file in sorted(Path(run).glob("wandb/offline-run-*/*.wandb"), key=lambda file: file.stat().st_mtime_ns):
        lines = subprocess.check_output([Path(LADLE).with_name("wandb"), "leet", "inspect", "--json", file], text=True)
        for record in map(json.loads, lines.splitlines()):
            records.setdefault(record["type"], []).append(record[record["type"]])
    return records


def logged(records, key):
    return [(row["item"]["step"], row["item"][key]) for row in records["history"] if key in row["item"]]


def test_both_dashboards_get_the_same_and_a_resume_continues_the_run(people, signal_after):
    signal_after(7)
    options = "logger=both", "logger.wandb.tags=[mine]", "logger.wandb.items=true", "logger.wandb.log_model=true"
    assert (
        "wandb sync run/wandb/offline-run"
        in cli(*training("classifier", people, "run"), *WATCHED, *options, code=143).err
    )
    cli("resume", "run", "logger.wandb.name=renamed")
    records, board = recorded("run"), EventAccumulator("run/tensorboard", {"histograms": 0, "images": 0}).Reload()

    first, second = records["run"]
    assert first["run_id"] == second["run_id"]
    assert first["resume"] is second["resume"] is True
    assert (first["config"]["update"]["optim"]["lr"], first["tags"]) == (0.01, ["classifier", "mine"])
    assert [record.get("exit_code", 0) for record in records["exit"]] == [1, 0]
    for key in ("train/loss", "val/accuracy", "lr/hidden"):
        expected = [(int(row["step"]), pytest.approx(float(row[key]))) for row in table("run/metrics.csv") if row[key]]
        assert logged(records, key) == expected
        assert [(event.step, event.value) for event in board.Scalars(key)] == expected
    assert logged(records, "test/accuracy") == [(14, results("run")["test"]["accuracy"])]
    assert [step for step, _ in logged(records, "weights/net.head.weight.bins")] == [5, 10, 14]
    assert [event.step for event in board.Histograms("weights/net.head.weight")] == [5, 10, 14]
    assert [event.step for event in board.Images("val/answers")] == [5, 10, 14]
    assert "test/mistakes/text_summary" in board.Tags()["tensors"]

    assert {"name": "val/accuracy", "step_metric": "step", "summary": {"max": True}}.items() <= next(
        metric for metric in records["metric"] if metric.get("name") == "val/accuracy"
    ).items()
    assert logged(records, "test/confusion_table._type") == [(14, "table-file")]
    (mistakes,) = Path("run/wandb").glob("offline-run-*/files/media/table/test/mistakes*.json")
    assert json.loads(mistakes.read_text())["columns"] == ["picture", "true", "answer", "confidence", "loss", "input"]
    for *_, confidence, loss, _ in json.loads(mistakes.read_text())["data"]:
        assert 0 < math.exp(-loss) <= min(confidence, 1 - confidence) + 1e-6  # It is the true class's probability.
    (model,) = (artifact for artifact in records["artifact"] if artifact["type"] == "model")
    assert (model["name"], set(model["aliases"])) == (f"model-{first['run_id']}", {"latest", "best"})
    assert len(records["preempting"]) == 1


@pytest.mark.parametrize("task", TASKS)
def test_a_workspace_shows_only_what_its_task_logs(task, people):
    cli(*training(task, people, "run"), *WATCHED, "logger=wandb", "logger.wandb.items=true", "trainer.max_steps=2")
    example = runpy.run_path(str(ROOT / "examples" / "wandb" / "workspaces.py"))
    curves, score, pictures = example["LAYOUTS"][task]
    keys = {key.partition(".")[0] for row in recorded("run")["history"] for key in row["item"]}
    assert {*curves, f"test/{score}", f"baseline/{score}", *pictures, *example["HEALTH"]} <= keys
    assert [len(section.panels) for section in example["workspace"](task, "me", "ladle").sections][1] == len(curves)


def test_a_sweep_is_one_group_with_a_run_for_each_job(people):
    cli(*training("classifier", people, "sweep"), "-m", "seed=0,1", "logger=wandb", "trainer.max_steps=1")
    first, second = (recorded(f"sweep/{job}")["run"][0] for job in (0, 1))
    assert first["run_id"] != second["run_id"]
    assert first["run_group"] == second["run_group"]
    assert first["run_group"].endswith("/sweep")


def test_a_resume_can_add_a_dashboard(people):
    cli(*training("classifier", people, "run"))
    assert not Path("run/wandb").exists()
    cli("resume", "run", "logger=[tensorboard]", "trainer.max_steps=15")
    assert [event.step for event in EventAccumulator("run/tensorboard").Reload().Scalars("val/loss")] == [15]


def test_a_dashboard_that_fails_does_not_fail_the_training(people):
    Path("run").mkdir()
    Path("run/tensorboard").write_text("in the way")
    assert "the run goes on without it" in cli(*training("classifier", people, "run"), "logger=tensorboard").err
    assert results("run")["steps"] == 14


@pytest.mark.slow
def test_the_example_sweep_on_two_ranks_with_a_server_that_refuses():
    class Refuse(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(401)

    server = HTTPServer(("127.0.0.1", 0), Refuse)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    sweep = yaml.safe_load((ROOT / "examples" / "wandb" / "sweep.yaml").read_text())
    values = dict(zip(sweep["parameters"], (0.002, 16), strict=True))
    Path("values.yaml").write_text(yaml.safe_dump({key: {"value": value} for key, value in values.items()}))
    agent = {
        "WANDB_SWEEP_ID": "sweep1",
        "WANDB_RUN_ID": "trial1",
        "WANDB_SWEEP_PARAM_PATH": str(Path("values.yaml").absolute()),
    }
    login = {
        "WANDB_BASE_URL": f"http://127.0.0.1:{server.server_port}",
        "WANDB_API_KEY": "0" * 40,
        "no_proxy": "127.0.0.1",
    }
    words = *sweep["command"][1:-1], *(f"--{key}={value}" for key, value in values.items())
    outcome = ended(
        spawn(LADLE, *words, "trainer.max_steps=2", "trainer=cpu", "trainer.devices=2", "run.dir=run", **agent, **login)
    )
    server.shutdown()
    assert "Cannot reach wandb, so it records offline" in outcome.err
    records = recorded("run")
    assert {(run["run_id"], run["sweep_id"]) for run in records["run"]} == {("trial1", "sweep1")}
    assert [len(logged(records, key)) for key in (sweep["metric"]["name"], "test/accuracy")] == [1, 1]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["online", "offline", "disabled"])
def test_wandbs_own_login_and_its_own_commands_decide(command, people, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    wandb = Path(LADLE).with_name("wandb")
    with wandb_server() as server:
        ended(spawn(wandb, "login", "--host", server.url, "local-" + "0" * 40))
        ended(spawn(wandb, command))
        server.requests.clear()
        outcome = ended(spawn(LADLE, *training("classifier", people, "run"), "logger=wandb", "trainer.max_steps=5"))
    assert ("Logging to http://127.0.0.1" in outcome.err) == bool(server.requests) == (command == "online")
    assert ("wandb sync" in outcome.err) == bool(recorded("run")) == (command == "offline")
    if command == "online":
        streamed = [(row["step"], row["test/accuracy"]) for row in server.history() if "test/accuracy" in row]
        assert streamed == [(5, results("run")["test"]["accuracy"])]


def test_an_agents_job_is_read_and_goes_on_when_it_is_queued_again(people, signal_after, monkeypatch):
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep1")
    monkeypatch.setenv("WANDB_RUN_ID", "trial1")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "first"]):
        subprocess.run([*git, *words], check=True)
    values = {"optim.lr": 1e-05, "optim.clip": None, "augment.flip": False, "logger.wandb.tags": ["a b", "c"]}
    words = [*training("classifier", people, "")[:-1], "logger=wandb", *(f"--{k}={v}" for k, v in values.items())]
    signal_after(7)
    cli(*words, code=143)
    assert "Resuming at step 7" in cli(*words).err

    config = recorded("runs/classifier/trial1")["run"][0]["config"]["update"]
    assert (config["optim"]["lr"], config["optim"]["clip"], config["augment"]["flip"]) == (1e-5, None, False)
    assert config["logger"]["wandb"]["tags"] == ["a b", "c"]
    assert config["run"]["git"] == subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert "optim.lr=1e-05" in config["run"]["overrides"]


def test_ctrl_c_is_no_preemption(people, signal_after):
    signal_after(2, signal.SIGINT)
    cli(*training("classifier", people, "run"), "logger=wandb", code=130)
    assert "preempting" not in recorded("run")


@pytest.mark.slow
def test_a_run_starts_from_an_artifact(people, unbroken):
    words = *training("classifier", people, "run"), "trainer.max_steps=1"
    cli(*training("classifier", people, "local"), "trainer.max_steps=1", f"init.path={unbroken()}")
    with wandb_server() as server:
        server.artifact = unbroken() / "model"
        login = {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": "0" * 40, "no_proxy": "127.0.0.1"}
        assert "wandb cannot fetch it" in ended(spawn(LADLE, *words, "init.path=team/ladle/model-r:v9", **login), 2).err
        ended(spawn(LADLE, *words, "init.path=team/ladle/model-r:best", **login))
    assert same_weights("run", "local")


def test_a_users_own_module_logs_under_its_own_names():
    own = [
        f"{key}._target_={ROOT}/tests/runs/plain_modules.py:{name}"
        for key, name in (("model", "Classifier"), ("data", "Data"))
    ]
    cli(
        "train",
        "recipe=lightning",
        *own,
        "trainer.max_epochs=2",
        "logger=wandb",
        "logger.wandb.log_model=true",
        "run.dir=run",
    )
    records = recorded("run")
    assert [step for step, _ in logged(records, "val_loss")] == [5, 10]
    assert logged(records, "test_acc") == [(10, results("run")["test"]["test_acc"])]
    assert [artifact["type"] for artifact in records["artifact"]] == ["model"]


class Dying(CSVLogger):
    """Like a logger whose server goes away."""

    def log_metrics(self, *_, **__):
        raise ConnectionError

    finalize = log_metrics


def test_lightning_does_not_call_a_logger_that_was_dropped(people):
    words = f"logger.dying._target_={__name__}.Dying", "logger.dying.save_dir=logs"
    assert "the run goes on without it" in cli(*training("classifier", people, "run"), *words).err
    assert results("run")["steps"] == 14
