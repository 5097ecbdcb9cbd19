"""Every stage on every rank, with real processes."""

import os
import pickle
import signal
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import ladle
from ladle.config.overrides import parse
from ladle.config.request import Request
from ladle.data.codecs.image import ImageCodec
from ladle.distributed import messages, ranks, sharing
from ladle.errors import LadleError, RunFailed
from ladle.files import cache_dir
from ladle.inference import best_device
from ladle.runs.selection import candidates_for, select
from ladle.storage import journal
from tests.runs.commands import TASKS, training
from tests.runs.test_processes import free_port
from tests.stand_in_faces import write_album
from tests.support import (
    ROOT,
    as_shards,
    assert_same_run,
    blobs,
    checkpoint,
    cli,
    ended,
    results,
    spawn,
    wait_for,
    write_classes,
)

TORCHRUN = sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"
# It notes which process has had how many items, so that sharing shows.
SPY = """
import os
def spy(batch):
    with open(os.environ["SEEN"], "a") as file:
        file.write(f"{os.getpid()} {len(batch)}\\n")
    return batch
"""


@pytest.fixture
def seen(monkeypatch):
    Path("spy.py").write_text(SPY)
    monkeypatch.setenv("SEEN", str(file := Path("seen").absolute()))

    def counts():
        found = Counter()
        for process, items in map(str.split, file.read_text().splitlines()):
            found[process] += int(items)
        file.unlink()
        return sorted(found.values())

    return counts


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("many"), {"red": 400, "green": 400, "blue": 400}, (48, 48))


def two_nodes(*words):
    """Each has its own working folder, cache and login."""
    port, nodes = free_port(), []
    for number, name in enumerate(("first", "second")):
        Path(name).mkdir(exist_ok=True)
        command = *TORCHRUN, "--nnodes=2", f"--node-rank={number}", f"--master-port={port}", "-m", "ladle", *words
        nodes.append(spawn(*command, cwd=name, LADLE_CACHE="cache", AWS_ACCESS_KEY_ID=name))
    return nodes


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def without_times(run):
    found = results(run) | {"train_seconds": 0}
    return found | {"leaderboard": [(row["name"], row["score"]) for row in found.get("leaderboard", ())]}


@pytest.mark.slow
def test_parts_come_back_in_order_and_errors_come_back_too():
    def work(parts):
        for part in parts:
            if part == "mistake":
                raise LadleError("A mistake.")
            yield 1 // part, os.getpid()

    with ranks.started(3, "cpu"):
        found = list(sharing.shared(work, [1, -1, 1, 1, -1, 2, 1], at_once=2))
        assert [one for one, _ in found] == [1, -1, 1, 1, -1, 0, 1]
        assert [found[at][1] for at in (0, 1)] == [os.getpid()] * 2
        assert len({process for _, process in found}) == 3
        placed = [process for _, process in sharing.shared(work, [1] * 4, places=[0.9, 0.1, 0.7, 0.5])]
        assert placed == [found[at][1] for at in (4, 0, 4, 2)]
        with pytest.raises(LadleError, match="A mistake"):
            list(sharing.shared(work, [1, "mistake"]))
        with pytest.raises(RunFailed, match=r"(?s)Rank 2 failed.*ZeroDivisionError"):
            list(sharing.shared(work, [1, 1, 0]))
        psutil.Process(found[2][1]).kill()
        with pytest.raises(RunFailed, match="Rank 1 was killed by SIGKILL"):
            list(sharing.shared(work, [1, 1]))
    assert not any(psutil.pid_exists(process) for _, process in found[2:6])


@pytest.mark.slow
def test_features_the_test_and_the_verbs_are_shared_and_equal(many, backbone, seen, monkeypatch):
    words = "train", "recipe=classifier", f"data.path={many}", "net=timm", backbone[1][0], "data.size=48", "optim=lbfgs"
    words += "net.frozen=true", "data.preprocess._target_=spy.py:spy", "data.test_fraction=0.4"
    for count in (1, 2):
        monkeypatch.setenv("LADLE_CACHE", f"cache{count}")
        cli(*words, f"trainer.devices={count}", f"run.dir=run{count}")
        assert len(counts := seen()) == count
        assert counts[0] > 100
    assert without_times("run1") == without_times("run2")
    verb = "run1", many, "--trust-code"
    alone = cli("predict", *verb, "--probs").out
    seen()
    assert cli("predict", *verb, "--probs", "--devices", 2).out == alone
    assert len(seen()) == 2
    command = *TORCHRUN, "--nproc-per-node=2", f"--master-port={free_port()}", "-m", "ladle"
    ended(spawn(*command, "embed", *verb, "-o", "shared.npz"))
    assert len(seen()) == 2
    np.testing.assert_array_equal(np.load("shared.npz")["embeddings"], ladle.load("run1", trust_code=True).embed(many))


@pytest.mark.slow
def test_anomalies_are_scored_on_all_ranks(unbroken, many):
    words = "score", unbroken("anomaly"), many / "red", many / "blue"
    assert cli(*words, "--devices", 2).out == cli(*words).out


@pytest.mark.slow
def test_candidates_and_folds_are_shared_and_equal():
    inputs, labels = blobs([70, 70, 70], spread=2)
    np.savez("data.npz", x=inputs, y=labels)
    words = "train", "recipe=classifier", "data.path=data.npz", "data.folds=3"
    cli(*words, "run.dir=one")
    assert "Fitting 3 folds on 2 ranks" in cli(*words, "run.dir=two", "trainer.devices=2").err
    assert len(results("one")["leaderboard"]) > 2
    assert without_times("one") == without_times("two")
    for node in two_nodes(*words[:2], "data.path=../data.npz", "data.folds=3", "run.dir=run"):
        ended(node)
    assert without_times("first/run") == without_times("one")
    assert names_in("first/run/folds/1") == names_in("one/folds/1")


@pytest.mark.parametrize("devices", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_decoding_that_was_stopped_goes_on_from_its_finished_parts(many, devices, monkeypatch):
    def decode(codec, item, original=ImageCodec.decode):
        decoded.append(item)
        if len(decoded) == stop_at:
            os.kill(os.getpid(), signal.SIGTERM)
        return original(codec, item)

    monkeypatch.setenv("LADLE_CACHE", "cache")
    monkeypatch.setattr(journal, "EVERY_SECONDS", 0)
    monkeypatch.setattr("ladle.data.store.WORKERS", 1)
    monkeypatch.setattr(ImageCodec, "decode", decode)
    words = "train", "recipe=classifier", f"data.path={many}", "net=small_conv", "data.size=48", "trainer.max_steps=1"
    decoded, stop_at = [], 900
    cli(*words, code=143)
    decoded, stop_at = [], None
    cli(*words, "run.dir=run", f"trainer.devices={devices}")
    assert len(decoded) < 700
    assert not any(cache_dir("stores").glob("parts-*/*"))
    monkeypatch.setenv("LADLE_CACHE", "another")
    cli(*words, "run.dir=whole", f"trainer.devices={devices}")
    assert_same_run("run", "whole")


@pytest.mark.slow
def test_two_nodes_fetch_only_their_shares_and_go_on_when_one_dies(bucket, many):
    shards = as_shards(many, "shards", 8)
    words = "train", "recipe=classifier", "net=small_conv", "net.width=4", "data.size=16", "trainer.max_steps=150"
    words += "callbacks=minimal", "callbacks.checkpoint.every=10steps", "trainer=cpu"
    cli(*words, "data.path=shards", "trainer.devices=2", "run.dir=whole")
    url = bucket.put(shards, "many")
    bucket.behave()
    first, second = two_nodes(*words, f"data.path={url}", "run.dir=run")
    wait_for(Path("first/run/checkpoints/last.ckpt").exists, first)
    for process in (*psutil.Process(second.pid).children(), second):
        process.kill()
    assert "Rank 1 has ended" in ended(first, 1).err
    assert checkpoint("first/run")["global_step"] < 150
    second.communicate()

    size = sum(file.stat().st_size for file in shards.glob("*.tar"))
    assert sum(count for who, count, _ in bucket.reads() if who == "second") < 0.65 * size
    for name in ("first", "second"):
        assert len(list(Path(name).glob("cache/stores/shards-*/????????????????"))) == 4
    for node in two_nodes("resume", "run"):
        ended(node)
    assert_same_run("first/run", "whole")
    assert names_in("second") == ["cache"]


@pytest.mark.slow
def test_the_second_node_gets_the_decoded_data_and_no_inputs_that_it_lacks(people):
    words = *training("classifier", people, "run"), "trainer.max_steps=6"
    cli(*words, "trainer.devices=2", "run.dir=whole")
    for node in two_nodes(*words):
        ended(node)
    assert_same_run("first/run", "whole")
    Path("first/photos").symlink_to(people)  # In its own working folder, the second node finds none of these.
    first, second = two_nodes("predict", "run", *["photos"] * 6)
    assert (len(ended(first).rows), ended(second).out) == (6 * 108, "")


@pytest.mark.slow
def test_ranks_share_stages_on_their_own_simulated_gpus(many):
    command = *TORCHRUN, "--nproc-per-node=2", f"--master-port={free_port()}", "-m", "tests.runs.on_two_fake_gpus"
    ended(spawn(*command, many, PYTHONPATH=str(ROOT)))


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_share_the_stages(many, backbone, monkeypatch):
    words = "train", "recipe=classifier", f"data.path={many}", "net=timm", backbone[1][0], "net.frozen=true"
    for count in (1, 2):
        monkeypatch.setenv("LADLE_CACHE", f"cache{count}")
        cli(*words, "optim=lbfgs", "data.folds=2", "trainer=gpu", f"trainer.devices={count}", f"run.dir=run{count}")
    assert results("run1")["val"]["loss"] == pytest.approx(results("run2")["val"]["loss"], abs=1e-3)
    for count in (1, 2):
        cli("embed", "run1", many, many, "--devices", count, "-o", f"{count}.npz")
    np.testing.assert_allclose(np.load("1.npz")["embeddings"], np.load("2.npz")["embeddings"], atol=1e-4)


@pytest.mark.parametrize(
    ("card", "wheel"), [((7, 0), "cu126"), ((6, 1), "cu126"), ((7, 5), None), ((8, 9), None), ((13, 0), None)]
)
def test_a_card_without_kernels_names_its_wheel(card, wheel, monkeypatch):
    found = {"is_available": True, "get_device_capability": card, "get_device_name": "card"}
    for name, value in (found | {"get_arch_list": ["sm_75", "sm_80", "sm_90a", "sm_120", "compute_120"]}).items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    if wheel:
        with pytest.raises(LadleError, match=f"whl/{wheel}"):
            best_device()
    else:
        assert (best_device().type, torch.backends.cudnn.allow_tf32) == ("cuda", False)


@pytest.mark.slow
def test_a_machine_that_falls_silent_ends_the_job():
    program = """if True:
        import os, signal
        from ladle.distributed import heartbeat, ranks, sharing
        heartbeat.BEAT_SECONDS, heartbeat.SILENT_SECONDS = 0.1, 3
        freeze = lambda parts: [os.kill(os.getpid(), signal.SIGSTOP) if part else 0 for part in parts]
        ranks.on_rank_zero(lambda: list(sharing.shared(freeze, [0, 1])))
    """
    place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}
    first, second = (spawn(sys.executable, "-c", program, **place, WORLD_SIZE="2", RANK=rank) for rank in "01")
    try:
        assert "rank 1 has fallen silent" in ended(first, 1).err
    finally:
        second.kill()


def test_an_array_that_is_a_file_is_sent_by_its_name():
    np.save("x.npy", np.arange(60_000).reshape(100, 20, 30))
    view = np.asarray(np.load("x.npy", mmap_mode="r")).transpose(0, 2, 1)[..., None]
    assert len(messages.dumps(view)) < 1000
    for array in (view, view[::-1], view[3]):
        np.testing.assert_array_equal(pickle.loads(messages.dumps(array)), array)


def test_a_failure_is_not_kept_among_the_finished_parts(monkeypatch):
    monkeypatch.setattr(journal, "EVERY_SECONDS", 0)
    unfinished = journal.resumable("key", lambda start: ["done", LadleError("failed"), "later", "last"][start:])
    assert len(list(islice(unfinished, 3))) == 3
    assert list(journal.resumable("key", lambda start: "abcd"[start:])) == list("abcd")  # The first still has the lock.
    unfinished.close()
    assert list(journal.resumable("key", lambda start: "abcd"[start:])) == ["done", *"bcd"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vit", "wav2vec2", "whisper"])
def test_another_rank_gets_the_same_layers_from_a_transformer(name, hub_model, colours, sounds):
    words = "recipe=classifier", f"data.path={colours if name == 'vit' else sounds}", f"net.name={hub_model(name)}"
    job = select(*candidates_for(Request.of(parse(words)), None), False)
    encoder, inputs = job.learner.net.encoder, job.data.dataset.inputs(np.arange(2))

    @torch.no_grad()
    def work(parts):
        return [(os.getpid(), encoder.local(inputs)[:2]) for _ in parts]

    work([0])
    with ranks.started(2, "cpu"):
        (first, own), (second, theirs) = sharing.shared(work, [0, 1])
    assert first != second
    torch.testing.assert_close(own, theirs)


@pytest.mark.parametrize("kind", [*TASKS, "anomaly", "texts", "sounds", "faces", "pipeline", "joint"])
def test_data_and_models_can_be_sent_to_other_ranks(kind, people, texts, sounds, face_models, hub_model, unbroken):
    words = {
        "texts": lambda: ["recipe=classifier", f"data.path={texts}", f"net.name={hub_model('bert')}"],
        "sounds": lambda: ["recipe=classifier", f"data.path={sounds}", f"net.name={hub_model('whisper')}"],
        "faces": lambda: ["recipe=metric/faces", f"data.path={write_album(Path('album'), range(9), 4)}", *face_models],
        "pipeline": lambda: ["recipe=classifier", f"data.path={people}", f"data.encoder={unbroken()}", "net=mlp"],
        "joint": lambda: [
            *("recipe=classifier", f"data.path={people}.csv", "data.label=half", "data.input=image,height"),
            f"net.image.name={hub_model('vit')}",
        ],
    }.get(kind, lambda: training(kind, people, "run")[1:])()
    job = select(*candidates_for(Request.of(parse(words)), None), False)
    job.learner.prepare()
    model, rows = job.model_of(job.learner), np.arange(3)
    data, its_model = pickle.loads(messages.dumps((job.data.for_other_ranks(), model)))
    assert data.dataset.fingerprint == job.data.dataset.fingerprint
    torch.testing.assert_close(inputs := data.dataset.inputs(rows), job.data.dataset.inputs(rows), equal_nan=True)
    if model.net.defines("embed"):
        torch.testing.assert_close(its_model.net.embed(inputs), model.net.embed(inputs))


@pytest.mark.slow
def test_an_object_from_python_reaches_the_other_ranks():
    net = torch.nn.Sequential(torch.nn.Linear(6, 8), torch.nn.ReLU())
    run = ladle.train("classifier", blobs([70, 70, 70]), {"net": net, "trainer.max_steps": 3, "trainer.devices": 2})
    assert checkpoint(run.dir)["world_size"] == 2
