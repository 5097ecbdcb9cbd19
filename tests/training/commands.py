"""A tiny training of each task, with every source of randomness on. On `people`, an epoch is five steps."""

TASKS = {
    "classifier": "recipe=classifier net=small_conv net.width=4 net.dropout=0.2 augment=strong data.batch_size=16",
}
SHARED = "trainer=cpu trainer.max_steps=14 callbacks.scalars.every=3steps optim.accumulate=2"


def training(task, data, run):
    return "train", *TASKS[task].split(), *SHARED.split(), f"data.path={data}", f"run.dir={run}"
