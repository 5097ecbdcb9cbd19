import pytest

import ladle
from tests.support import blobs, cli, write_table


@pytest.fixture
def two(people):
    return people / "p00/0.png", people / "p11/1.png"


@pytest.fixture(scope="session")
def table_run(tmp_path_factory):
    folder, (values, labels) = tmp_path_factory.mktemp("table"), blobs([60, 60])
    file = write_table(folder / "rows.csv", size=values[:, 0], kind=["<i>", "b", "c"] * 40, label=labels)
    return ladle.train("classifier", file, ["trainer.max_steps=20", f"run.dir={folder / 'run'}"]).dir


@pytest.fixture(scope="session")
def text_run(texts, tmp_path_factory):
    overrides = ["net=text_conv", "trainer.max_steps=20", f"run.dir={tmp_path_factory.mktemp('text')}"]
    return ladle.train("classifier", texts, overrides).dir


@pytest.fixture(scope="session")
def mask_run(masks, tmp_path_factory):
    run = tmp_path_factory.mktemp("mask_run")
    cli("train", "recipe=segmenter", f"data.path={masks}", "net=unet", "trainer.max_steps=2", f"run.dir={run}")
    return run
