"""Under a plain Trainer, a section's missing keys get the same values as under `ladle train`."""

import pytest

import ladle
from ladle.config.overrides import parse
from ladle.config.request import Request
from ladle.runs.job import Job


@pytest.mark.parametrize("task", ["Classifier", "Metric", "Autoencoder", "Gan"])
def test_a_bare_module_has_the_defaults_of_the_config(task, people, tmp_path):
    (tmp_path / "bare.yaml").write_text(f"defaults: [override /task: {task.lower()}]")
    net = "conv" if task in ("Autoencoder", "Gan") else "small_conv"
    job = Job.build(Request.of(parse(["recipe=bare.yaml", f"data.path={people}", f"net={net}"])).config)

    data = getattr(ladle, f"{task}DataModule")(people)
    module = getattr(ladle, f"{task}Module")(data.spec, optim={})

    assert (data.dataset.splits == job.data.dataset.splits).all()
    assert module.net.section == job.learner.module.net.section
    assert (module.optim, module.schedule, module.augment) == (
        job.learner.module.optim,
        job.learner.module.schedule,
        job.learner.module.augment,
    )
