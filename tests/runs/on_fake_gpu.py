"""Run on the simulated GPU: `python -m tests.runs.on_fake_gpu CHECK PEOPLE DEVICE PRECISION`."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import torch
import yaml

import ladle
from ladle.core.module import TaskModule
from ladle.core.optim.muon import orthogonalize
from ladle.tensors import transfer
from tests import fake_cuda
from tests.runs.commands import TASKS, training
from tests.support import cli, results, write_masks

check, people, device, precision = sys.argv[1:]
ON_GPU = "trainer=gpu", f"trainer.precision={precision}"
SHORT = "trainer.max_steps=4", "callbacks.scalars.every=50steps", "optim.accumulate=1"
A, B = f"{people}/p00/0.png", f"{people}/p01/0.png"
VERBS = {
    "predict": [A, B, "--unfamiliar"],
    "embed": [A, "-o", "codes.npz"],
    "decode": ["codes.npy", "-o", "decoded.npy"],
    "reconstruct": [A, "-o", "reconstructed.npy"],
    "score": [A],
    "sample": ["-n", 2, "-o", "samples.npy"],
    "translate": [A, "--to", "late", "-o", "translated.png"],
    "verify": [A, B],
    "search": [people, A],
    "cluster": [A, B],
    "audit": [],
}
after_step, syncs_by_step, stops = TaskModule.on_train_batch_end, {}, set()


def watch(module, *args):
    after_step(module, *args)
    assert module.device == torch.device("cuda", int(device))
    syncs_by_step[module.global_step] = fake_cuda.syncs.copy()
    if module.global_step in stops:
        signal.raise_signal(signal.SIGTERM)


def tasks():
    """Each trains, is stopped, resumes, and runs its verbs."""
    stops.add(3)
    for task in (*TASKS, "anomaly"):
        words = training(task, people, task)
        if task == "anomaly":  # It takes no steps, and so has no precision to set.
            cli(*words, "trainer=gpu")
        else:
            cli(*words, *ON_GPU, *SHORT, code=143)
        if precision == "bf16-mixed" and task != "anomaly":  # fp16 looks for overflows.
            assert not syncs_by_step[3] - syncs_by_step[1], (task, syncs_by_step[3] - syncs_by_step[1])
        cli("resume", task)
        assert results(task)["steps"] == 4 * (task != "anomaly")
        model = ladle.load(task)
        assert model.device == torch.device("cuda", int(device))
        np.save("codes.npy", np.zeros((2, getattr(model.net, "code_size", 1))))
        for verb in VERBS.keys() & model.verbs:
            cli(verb, task, *VERBS[verb])
        cli("eval", task, next(word for word in words if word.startswith("data.path=")).partition("=")[2])
        if "embed" in model.verbs:
            np.testing.assert_allclose(model.embed(A), ladle.load(task, "cpu").embed(A), atol=1e-4)


def segmenter():
    """With cached features, and fine-tuned, as is the default on a GPU."""
    words = "recipe=segmenter", f"data.path={write_masks(Path('masks'), 20)}", "net.name=test_resnet", "data.size=32"
    for frozen in ("true", "false"):
        cli("train", *words, "net.pretrained=false", f"net.frozen={frozen}", *ON_GPU, *SHORT, f"run.dir={frozen}")
        assert not syncs_by_step[2] - syncs_by_step[1], syncs_by_step[2] - syncs_by_step[1]
        assert cli("predict", frozen, "masks/images", "--masks", f"masks_{frozen}").rows[0]["mask"]


def pipelines():
    cli(*training("classifier", people, "encoder"), *ON_GPU, *SHORT)
    os.environ["LADLE_CACHE"] = "another"
    transfer.RESIDENT_SHARE = 0
    cli("train", "recipe=classifier", f"data.path={people}", "data.encoder=encoder", *ON_GPU, *SHORT)

    # All inputs cross in one pass, as bytes, and the only wait is for its result.
    model = ladle.load("encoder")
    fake_cuda.uploads.clear()
    fake_cuda.syncs.clear()
    model.embed([people] * 5)
    assert fake_cuda.uploads == [((540, 16, 16, 3), torch.uint8)]
    assert fake_cuda.syncs.total() == 1
    model.apply.size = 256
    np.testing.assert_allclose(model.embed([people] * 5), np.tile(model.embed(people), (5, 1)), atol=1e-5)
    del model

    matrices = [torch.randn(shape) for shape in ((8, 40), (24, 8), (5, 5))]
    for found, expected in zip(
        orthogonalize([one.to("cuda") for one in matrices]), orthogonalize(matrices), strict=True
    ):
        torch.testing.assert_close(found.float().cpu(), expected, atol=0.08, rtol=0)
    del found

    # Eight GPUs get eight times the batch.
    gan = "train", "recipe=gan", f"data.path={people}"
    sizes = [yaml.safe_load(cli(*gan, *words, "--cfg", "job").out) for words in ([], ["trainer=ddp"], ["trainer=cpu"])]
    assert [(one["trainer"]["sized_for"], one["data"]["batch_size"]) for one in sizes] == [(1, 64), (8, 512), (0, 32)]
    assert "Sized for 1 GPU: net name conv, width 48" in cli(*gan, "trainer.max_steps=1", "run.dir=sized").err
    again = *gan, "trainer.max_steps=1", "run.dir=sized", "run.resume=auto", "trainer=cpu"
    assert "already finished" in cli(*again).err
    assert yaml.safe_load(Path("sized/config.yaml").read_text())["net"]["width"] == 48


if __name__ == "__main__":
    fake_cuda.install(gpus=8)
    fake_cuda.set_device(int(device))
    TaskModule.on_train_batch_end = watch
    {"tasks": tasks, "pipelines": pipelines, "segmenter": segmenter}[check]()
