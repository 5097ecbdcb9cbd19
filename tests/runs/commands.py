"""A tiny training of each task, with every source of randomness on. On `people`, an epoch is five steps."""

NET = "net=small_conv net.width=4 net.dropout=0.2"
TASKS = {
    "classifier": f"recipe=classifier {NET} augment=strong data.batch_size=16",
    "tags": f"recipe=classifier {NET} augment=strong data.batch_size=18 data.label=tags",
    "regressor": f"recipe=regressor {NET} augment=photos data.batch_size=18 data.label=height,wealth",
    "metric": f"recipe=metric {NET} loss=triplet data.batch_size=16",
    "autoencoder": "recipe=autoencoder net.width=4 net.hidden=16 net.variational=true task.noise=0.1 "
    "data.batch_size=18",
    "gan": "recipe=gan net.width=4 net.hidden=16 objective=hinge objective.penalty=1 objective.penalty_every=2 "
    "objective.critic_steps=2 task.variety=0.1 data.batch_size=18",
    "translation": "recipe=translation net.width=4 net.critic=null net.critic_width=4 task.judge=null "
    "objective.penalty=1 objective.penalty_every=2 objective.critic_steps=2 data.batch_size=9 data.label=half",
}
# It has no losses and no optimizer, so the tests of training do not apply to it.
ANOMALY = "recipe=anomaly net=small_conv net.width=4 data.size=16 data.label=none data.batch_size=16"
SHARED = "trainer=cpu trainer.max_steps=14 callbacks.scalars.every=3steps optim.accumulate=2 trainer.val_every=1epoch"
SHARED += " callbacks=minimal callbacks.checkpoint.every=1epoch"


def training(task, people, run):
    data = f"{people}.csv" if "data.label" in TASKS.get(task, "") else people
    return (
        "train",
        *(TASKS | {"anomaly": ANOMALY})[task].split(),
        *(["trainer=cpu"] if task == "anomaly" else SHARED.split()),
        f"data.path={data}",
        f"run.dir={run}",
    )
