"""A recipe's net, batches, losses and optimizers in a plain loop, with no Lightning, validation, logs or checkpoints.

python benchmarks/bare_loop.py KEY=VALUE...
"""

import json
import sys
import time

import torch

from ladle.config.overrides import parse
from ladle.config.request import Request
from ladle.learners.lightning.trainer import compilable
from ladle.nets.memory_format import use_channels_last
from ladle.process import environment, keep_freed_memory
from ladle.runs.selection import candidates_for, select
from ladle.tensors.batches import TrainingBatches

TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


def job_of(words):
    return select(*candidates_for(Request.of(parse(words)), None), trust_code=False)


def steps(job):
    """Yields before the first step, and after each."""
    module, data, step = job.learner.module, job.data, 0
    device, kind = torch.device(job.learner.settings.device_type), TYPES.get(job.learner.settings.lightning_precision)
    use_channels_last(module.to(device), device)
    keep_freed_memory()
    for part in compilable(module) if job.learner.settings.compile else ():
        part.compile()
    optimizers = module.configure_optimizers()
    optimizers = optimizers if isinstance(optimizers, list) else [optimizers]

    def update(losses_of, batch, optimizer=0, turn=0):
        optimizers[optimizer].zero_grad()
        with torch.autocast(device.type, kind, enabled=kind is not None):
            losses = losses_of(batch)
        losses["loss"].backward()
        optimizers[optimizer].step()
        return losses

    module.update = update
    module.__class__ = type("Bare", (type(module),), {"global_step": property(lambda _: step)})
    module.total_steps, extra_streams = job.learner.total_steps, getattr(module, "extra_streams", data.extra_streams)
    batches = TrainingBatches(
        lambda rows: data.gather(rows, device), job.learner.stream, lambda: step, extra_streams=extra_streams
    )
    total = job.learner.total_steps
    yield
    while step < total:
        for _, batch in zip(range(total - step), batches, strict=False):
            for group in (group for optimizer in optimizers for group in optimizer.param_groups):
                group["lr"] = module.optim.lr * module.schedule(step, total) * group["lr_scale"]
            module.training_step(batch, step)
            step += 1
            yield


if __name__ == "__main__":
    with environment({"PYTORCH_NVML_BASED_CUDA_CHECK": "0"}):  # As `ladle train` has it.
        times = [time.monotonic() for _ in steps(job_of(sys.argv[1:]))]
    print(json.dumps({"train_seconds": times[-1] - times[0]}))
