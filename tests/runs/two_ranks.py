"""Run under torchrun: trains each task whole, then with a signal to rank 1, and compares the ranks."""

import signal
import sys

import torch
import torch.distributed as dist

from ladle.core.module import TaskModule
from tests.runs.commands import TASKS, training
from tests.support import cli

stop_at = None
after_step = TaskModule.on_train_batch_end


def of_both(value):
    both = [None, None]
    dist.all_gather_object(both, value)
    return both


def watch(module, outputs, batch, batch_idx):
    after_step(module, outputs, batch, batch_idx)
    assert not set.intersection(*of_both(set(batch["index"].tolist())))
    assert len(set(of_both(torch.rand(()).item()))) == 2
    assert torch.equal(*of_both(torch.cat([weight.detach().flatten() for weight in module.parameters()])))
    if module.global_step == stop_at and module.global_rank == 1:
        signal.raise_signal(signal.SIGTERM)


TaskModule.on_train_batch_end = watch
for task in TASKS:
    stop_at = None
    cli(*training(task, sys.argv[1], f"{task}/whole"), "data.batch_size=32")
    stop_at = 7
    cli(*training(task, sys.argv[1], f"{task}/stopped"), "data.batch_size=32", code=143)
    cli("resume", f"{task}/stopped")
