import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support import ROOT, ended, results, spawn


@pytest.mark.slow
def test_the_wheel_trains_in_any_directory(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", ROOT], check=True)
    (wheel,) = Path("dist").glob("*.whl")
    configs = {
        path.relative_to(ROOT).as_posix() for top in ("conf", "recipes") for path in (ROOT / top).rglob("*.yaml")
    }
    assert {f"ladle/{name}" for name in configs} <= set(zipfile.ZipFile(wheel).namelist())

    # A new environment that borrows the dependencies, but not the link to the checkout.
    venv.create("env")
    python = tmp_path / "env" / "bin" / "python"
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", wheel], check=True)
    (packages,) = Path("env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    where = ended(spawn(python, "-c", "from ladle.settings import CONF; print(CONF)")).out
    assert where.startswith(str(packages.absolute()))

    ended(spawn("env/bin/ladle", "fork", "classifier/digits", "mine"))
    ended(spawn("env/bin/ladle", "train", "recipe=mine/recipe.yaml", "trainer.max_steps=3", "run.dir=run"))
    assert results("run")["steps"] == 3
