"""Run under torchrun: two ranks share the stages of a run and a verb, each on its own simulated GPU."""

import os
import sys
from pathlib import Path

import numpy as np
import torch

import ladle
from tests import fake_cuda
from tests.hub_models import write_hub_model
from tests.support import cli, results

rank, photos = int(os.environ["RANK"]), sys.argv[1]
folder = Path(f"hub{rank}")
folder.mkdir()
write_hub_model("vit", folder)
fake_cuda.install(gpus=2, free=2**26)


def check_that_it_worked_on_its_own_gpu():
    assert fake_cuda.used == {torch.device("cuda", rank)}, fake_cuda.used
    assert sum(shape[0] for shape, kind in fake_cuda.uploads if kind == torch.uint8 and len(shape) == 4) > 100
    fake_cuda.uploads.clear()


words = "recipe=classifier", f"data.path={photos}", "net=hub", "net.name=hub0", "net.frozen=true", "optim=lbfgs"
cli("train", *words, "data.size=24", "data.folds=2", "run.dir=run")
check_that_it_worked_on_its_own_gpu()
cli("embed", "run", photos, "-o", "shared.npz")
check_that_it_worked_on_its_own_gpu()
if rank == 0:
    assert results("run")["val"]["accuracy"] > 0.9
    np.testing.assert_allclose(np.load("shared.npz")["embeddings"], ladle.load("run", "cpu").embed(photos), atol=1e-4)
