"""A tiny training of each task, with every source of randomness on. On `people`, an epoch is five steps."""

TASKS = {
    "classifier": "recipe=classifier net=small_conv net.width=4 net.dropout=0.2 augment=strong data.batch_size=16",
    "metric": "recipe=metric net=small_conv net.width=4 net.dropout=0.2 loss=triplet data.batch_size=16",
    "autoencoder": "recipe=autoencoder net.width=4 net.hidden=16 net.variational=true task.noise=0.1 "
    "data.batch_size=18",
    "gan": "recipe=gan net.width=4 net.hidden=16 objective=hinge objective.penalty=1 objective.penalty_every=2 "
    "objective.critic_steps=2 data.batch_size=18",
}
SHARED = "trainer=cpu trainer.max_steps=14 callbacks.scalars.every=3steps optim.accumulate=2 trainer.val_every=1epoch"
SHARED += " callbacks=minimal"


def training(task, data, run):
    return "train", *TASKS[task].split(), *SHARED.split(), f"data.path={data}", f"run.dir={run}"
