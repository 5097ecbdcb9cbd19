import contextlib
import gc
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from ladle.config.overrides import parse
from ladle.config.request import Request
from ladle.data.codecs.vectors import VectorCodec
from ladle.data.items import Stack
from ladle.data.store import DecodeOnDemand, open_store
from ladle.errors import LadleError
from ladle.files import cache_dir, staged
from ladle.runs.selection import candidates_for, select
from ladle.storage import cache
from ladle.tensors import transfer
from tests.runs.commands import TASKS, training
from tests.support import assert_same_run, cli, refusal, results, table, write_classes


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LADLE_CACHE", str(tmp_path / "cache"))


def store(number):
    """Of 100 kB."""
    return open_store(Stack(np.full((25, 1000), number, np.float32), "").rows(), VectorCodec(shape=(1000,)))


def kept():
    return {path.parent.name for path in cache_dir("stores").glob("*/rows.npy")}


def test_the_least_recently_used_goes_unless_it_is_in_use(monkeypatch, capsys):
    monkeypatch.setenv("LADLE_CACHE_GB", "0.00035")
    in_use, keys = store(0), [store(number).key for number in (1, 2)]
    assert f"takes 100.0 kB in {cache_dir('stores', in_use.key)}" in capsys.readouterr().err
    for age, key in enumerate([in_use.key, *keys]):
        os.utime(cache_dir("stores", key) / "size", (age, age))
    store(1)
    gc.collect()
    newest = store(3).key
    assert kept() == {in_use.key, keys[0], newest}


def test_what_a_killed_build_left_is_cleared():
    with cache.entry("stores", "killed") as entry:
        building = staged(entry.folder)
        (draft := building.__enter__()).mkdir()
        store(0)
        assert draft.exists()  # Its lock is held, so its builder lives.
    store(1)
    assert not draft.exists()


def test_free_space_is_checked_first(monkeypatch):
    monkeypatch.setattr(cache, "free_bytes", lambda: 50_000)
    assert isinstance(store(0).array, DecodeOnDemand)
    with pytest.raises(LadleError, match=r"Unpacking takes 60\.0 kB, and .* has 5.\.. kB to spare"):
        cache.require_room(60_000 + 1, "Unpacking")


def test_a_cap_that_is_no_number(monkeypatch):
    monkeypatch.setenv("LADLE_CACHE_GB", "lots")
    assert "LADLE_CACHE_GB should be a number" in refusal("train", "recipe=classifier/digits")


@pytest.mark.parametrize("task", ["classifier", "gan"])
@pytest.mark.slow
def test_data_that_does_not_fit_gives_the_same_run(task, people, monkeypatch):
    with monkeypatch.context() as small:
        small.setenv("LADLE_CACHE_GB", "0")
        assert "decoded as it goes" in cli(*training(task, people, "lazy")).err
        assert not kept()
    cli(*training(task, people, "stored"))
    assert_same_run("lazy", "stored")


def test_a_copy_on_the_device_gives_the_same_rows(monkeypatch):
    array, rows = np.arange(60, dtype=np.uint8).reshape(10, 6), np.array([7, 0, 7, 9])
    monkeypatch.setattr(transfer, "fits", lambda *_: True)
    monkeypatch.setattr(transfer, "UPLOAD_BYTES", 20)
    on_device = transfer.Rows(array, torch.device("cpu"))
    assert on_device.resident is not None
    np.testing.assert_array_equal(on_device[rows], array[rows])


@pytest.mark.gpu
@pytest.mark.parametrize("share", [0, 0.25])
@pytest.mark.parametrize("task", TASKS)
def test_a_step_on_a_gpu_does_not_wait_for_it(task, share, people, monkeypatch, after_step):
    monkeypatch.setattr(transfer, "RESIDENT_SHARE", share)
    after_step(1, lambda _: torch.cuda.set_sync_debug_mode("error"))
    after_step(4, lambda _: torch.cuda.set_sync_debug_mode("default"))
    cli(*training(task, people, "run"), "trainer=gpu", "callbacks.scalars.every=50steps")
    assert results("run")["steps"] == 14


@pytest.mark.parametrize("task", [*TASKS, "text"])
def test_a_step_s_losses_read_no_value_back_from_the_device(task, people, texts, monkeypatch):
    """A tensor on the meta device has no values, so whatever would make a CPU wait for a GPU raises here."""
    words = ["recipe=classifier", f"data.path={texts}"] if task == "text" else training(task, people, "run")[1:]
    job = select(*candidates_for(Request.of(parse(words)), None), False)
    module, meta = job.learner.module.to("meta"), torch.device("meta")
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())  # It has no meta kind.
    batch = job.data.gather(job.data.main_stream(0), meta)
    batch |= {f"other/{key}": value for key, value in batch.items()}
    for losses in [module.critic_losses, module.generator_losses] if hasattr(module, "generator") else [module.losses]:
        (loss := losses(batch)["loss"]).backward()
        assert loss.is_meta


def test_grown_data_keeps_its_splits():
    def splits(run, *overrides):
        cli("train", "recipe=classifier", "data.path=data", "trainer.max_steps=1", f"run.dir={run}", *overrides)
        return {row["hash"]: row["split"] for row in table(f"{run}/splits.csv")}

    write_classes(Path("data"), {"red": 20, "blue": 20})
    before = splits("january")
    write_classes(Path("data"), {"red": 40, "blue": 40})
    for number, file in enumerate(sorted(Path("data/red").iterdir(), reverse=True)):  # Each takes the name of another.
        file.rename(f"data/red/{40 - number:03}.png")
    after = splits("february", "data.splits=january")
    assert before.items() <= after.items()
    assert {split for content, split in after.items() if content not in before} == {"train", "val", "test"}
    assert not before.items() <= splits("anew").items()
