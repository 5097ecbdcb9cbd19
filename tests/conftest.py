import gc
import hashlib
import itertools
import json
import os
import shutil
import signal
import threading
from dataclasses import replace
from functools import cache, partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import timm
import torch
from huggingface_hub import constants as hub_constants
from hypothesis import settings
from PIL import Image
from playwright.sync_api import sync_playwright
from safetensors.torch import save_file

from ladle.core.module import TaskModule
from ladle.data.sources.named import NAMED_SETS, Download
from ladle.process import environment
from ladle.report import charts
from ladle.tasks.anomaly.learner import Memories
from tests import s3_server
from tests.hub_models import write_hub_model
from tests.runs.commands import training
from tests.stand_in_faces import write_detector, write_net
from tests.support import cli, describe_people, reviews, write_classes, write_masks, write_people, write_sounds

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """A cache of the tests' own, and one thread: it is faster on tiny nets, and the same in every process."""
    os.environ.update(LADLE_CACHE=str(tmp_path_factory.mktemp("cache")), OMP_NUM_THREADS="1")
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Otherwise it asks the network for its latest version.
    torch.set_num_threads(1)
    gc.freeze()  # Or each full collection goes through all that the imports made.


@pytest.fixture(scope="session", autouse=True)
def real_charts():
    """Matplotlib takes a third of a tiny run. Tests that look at charts ask for `with_charts`."""
    real = {"svg": charts.svg, "png": charts.png}
    charts.svg, charts.png = lambda chart: "<svg></svg>", lambda several: Image.new("RGB", (1, 1))
    return real


@pytest.fixture
def with_charts(real_charts, monkeypatch):
    for name, function in real_charts.items():
        monkeypatch.setattr(charts, name, function)


@pytest.fixture(scope="session", autouse=True)
def _offline(tmp_path_factory):
    """Nothing can be downloaded, or has been. Tests that need the hub ask for `online`."""
    before = {name: getattr(hub_constants, name) for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE")}
    hub_constants.HF_HUB_OFFLINE, hub_constants.HF_HUB_CACHE = True, str(tmp_path_factory.mktemp("hub"))
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=hub_constants.HF_HUB_CACHE)
    return before


@pytest.fixture
def online(_offline, monkeypatch):
    for name, value in _offline.items():
        monkeypatch.setattr(hub_constants, name, value)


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

    def remember(memories, batch, original=Memories.remember):
        original(memories, batch)
        actions.pop(next(batches), lambda _: None)(memories)

    batches = itertools.count(1)
    monkeypatch.setattr(TaskModule, "on_train_batch_end", hook)
    monkeypatch.setattr(Memories, "remember", remember)
    return actions.__setitem__


@pytest.fixture
def signal_after(after_step):
    return lambda step, number=signal.SIGTERM: after_step(step, lambda _: signal.raise_signal(number))


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    return describe_people(write_people(tmp_path_factory.mktemp("people") / "people", 18, 6))


@pytest.fixture(scope="session")
def unbroken(people, tmp_path_factory):
    """A task's tiny run on `people`, which nothing has disturbed. Tests share it, so they must not change it."""
    root = tmp_path_factory.mktemp("unbroken")

    def run(task="classifier"):
        if not (root / task).exists():
            cli(*training(task, people, root / task))
        return root / task

    return run


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Point a named set at a server on this machine, with the checksums of the files that are there now."""
    monkeypatch.setenv("LADLE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def point(name):
        files = {
            file: Download(
                f"http://127.0.0.1:{server.server_port}/{file}",
                f"sha256:{hashlib.sha256((tmp_path / file).read_bytes()).hexdigest()}",
            )
            for file in NAMED_SETS[name].files
        }
        monkeypatch.setitem(NAMED_SETS, name, replace(NAMED_SETS[name], files=files))

    yield point
    server.shutdown()
    server.server_close()


@pytest.fixture
def backbone():
    """A tiny timm model in a folder, in the hub's layout."""
    torch.manual_seed(0)
    net, folder = timm.create_model("test_resnet"), Path("backbone")
    folder.mkdir()
    save_file(net.state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text(
        json.dumps({"architecture": "test_resnet", "pretrained_cfg": net.pretrained_cfg})
    )
    return net, [f"net.name='local-dir:{folder}'", "data.size=32", "optim.lr=0.05"]


@pytest.fixture(scope="session")
def hub_model(tmp_path_factory):
    """The folder of a tiny model. Tests share it, so they must not change it."""
    return cache(lambda name: write_hub_model(name, tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="session")
def sounds(tmp_path_factory):
    return write_sounds(tmp_path_factory.mktemp("sounds"), (200, 270, 350, 460, 600, 800), 8)


@pytest.fixture(scope="session")
def texts(tmp_path_factory):
    file = tmp_path_factory.mktemp("texts") / "reviews.csv"
    file.write_text("\n".join(["review,label", *map(",".join, zip(*reviews(200), strict=True))]), encoding="utf-8")
    return file


@pytest.fixture(scope="session")
def masks(tmp_path_factory):
    return write_masks(tmp_path_factory.mktemp("masks"), 40)


@pytest.fixture(scope="session")
def face_models(tmp_path_factory):
    """The overrides that name stand-ins for the detector and the net."""
    folder = tmp_path_factory.mktemp("face_models")
    detector, net = write_detector(folder / "yunet.onnx"), write_net(folder / "sface.onnx")
    return [f"data.detector={detector}", f"net.path={net}", "net.threshold=0.85"]


@pytest.fixture(scope="session")
def _s3(tmp_path_factory):
    with s3_server.started(tmp_path_factory.mktemp("s3")) as bucket, environment(bucket.variables):
        yield bucket


@pytest.fixture
def bucket(_s3):
    yield _s3
    _s3.behave()


@pytest.fixture
def tab():
    """A tab of a real browser, at a phone's width. No script may fail in it, and nothing may come from elsewhere."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page, requests, faults = browser.new_page(viewport={"width": 360, "height": 800}), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("filechooser", lambda _: None)  # Listening starts with a delay, and could miss the first.
        yield page
    assert not faults
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:")) or url.endswith(".html") for url in requests)
