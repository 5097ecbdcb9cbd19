import os
import signal

import pytest
import torch
from hypothesis import settings

from ladle.core.module import TaskModule
from tests.support import cli, write_classes, write_people

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """A cache of the tests' own, and one thread: it is faster on tiny nets, and the same in every process."""
    os.environ.update(LADLE_CACHE=str(tmp_path_factory.mktemp("cache")), OMP_NUM_THREADS="1")
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("colours"), {"red": 20, "green": 20, "blue": 20})


@pytest.fixture(scope="session")
def colour_run(colours, tmp_path_factory):
    run = tmp_path_factory.mktemp("colour_run")
    cli("train", "recipe=classifier", f"data.path={colours}", f"run.dir={run}", "trainer.max_steps=30")
    return run


@pytest.fixture
def after_step(monkeypatch):
    """Have something happen once, when training in this process has taken a given step."""
    actions, original = {}, TaskModule.on_train_batch_end

    def hook(module, *args):
        original(module, *args)
        actions.pop(module.global_step, lambda _: None)(module)

    monkeypatch.setattr(TaskModule, "on_train_batch_end", hook)
    return actions.__setitem__


@pytest.fixture
def signal_after(after_step):
    return lambda step, number=signal.SIGTERM: after_step(step, lambda _: signal.raise_signal(number))


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    return write_people(tmp_path_factory.mktemp("people"), 18, 6)
