"""A recipe's net, batches, losses and optimizers in a plain loop, with no Lightning, validation, logs or checkpoints.

python benchmarks/bare_loop.py KEY=VALUE...
"""

import json
import sys
import time

from ladle.config.compose import compose
from ladle.config.overrides import parse
from ladle.nets.own import use_channels_last
from ladle.process import environment, keep_freed_memory
from ladle.training.run.job import Job


def main():
    job = Job.build(compose(parse(sys.argv[1:])).config)
    module, data, step = job.module, job.data, 0
    use_channels_last(module)
    keep_freed_memory()
    optimizers = module.configure_optimizers()
    optimizers = optimizers if isinstance(optimizers, list) else [optimizers]

    def update(losses_of, batch, optimizer=0, turn=0):
        optimizers[optimizer].zero_grad()
        (losses := losses_of(batch))["loss"].backward()
        optimizers[optimizer].step()
        return losses

    module.update, type(module).global_step = update, property(lambda _: step)
    start, total = time.monotonic(), job.total_steps
    while step < total:
        for group in (group for optimizer in optimizers for group in optimizer.param_groups):
            group["lr"] = module.optim.lr * module.schedule(step, total) * group["lr_scale"]
        module.training_step(data.gather(module.main_stream(step)), step)
        step += 1
    print(json.dumps({"train_seconds": time.monotonic() - start}))


if __name__ == "__main__":
    with environment({"PYTORCH_NVML_BASED_CUDA_CHECK": "0"}):  # As `ladle train` has it.
        main()
