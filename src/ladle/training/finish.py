"""After training: save the best model, test it once, and say how it did."""

from pathlib import Path
from typing import Any

import numpy as np

from ladle.console import log, nearby
from ladle.data.dataset import Dataset
from ladle.data.items import Row
from ladle.files import write_json, writing
from ladle.inference.folder import write_model
from ladle.tasks import part
from ladle.training.checkpoint_files import Damaged, latest, read_checkpoint
from ladle.training.job import Job
from ladle.training.reporting import write_report


def finish(job: Job) -> None:
    task, folder, data = job.config["task"]["name"], job.folder, job.data.dataset
    path, _ = latest(folder)
    assert path is not None
    last = read_checkpoint(path)
    best = _best(folder, last)
    # The test goes through the model as it is saved, so that `eval` and `predict` cannot disagree with it.
    model, conclusion = job.model(best), part(task, "results")
    log.info("Testing the model and the baseline.")
    scores, figures = conclusion.conclude(model, job.module, folder)
    results = {
        "steps": last["global_step"],
        "train_seconds": round(last["callbacks"]["Progress"]["seconds"], 2),
        "monitor": job.module.monitor,
        "higher_is_better": job.module.monitors[job.module.monitor] > 0,
        "selected_step": best["global_step"],
        "counts": data.counts(),
        "val": best["standing"]["latest"],
        **scores,
    }
    write_model(folder / "model", model.card, model.net.state_dict())
    source = job.config["data"]["path"] or job.config["data"]["name"]
    examples = {"INPUT": nearby(_example(data, folder)), "DATA": nearby(Path(source)) if source else "GALLERY"}
    examples["OUT"] = "out.png" if len(data.spec.shape) == 3 else "out.npy"
    write_report(folder, results, figures, data)
    job.open_loggers()
    job.loggers.send(lambda logger: logger.results(results, folder / "model"))
    job.loggers.send(lambda logger: [logger.figure(results["steps"], "test", figure) for figure in figures])
    write_json(folder / "results.json", results)  # Last, because it marks the run as finished.
    print(conclusion.summary(results).text(results, nearby(folder), examples), flush=True)


def _best(folder: Path, last: dict[str, Any]) -> dict[str, Any]:
    if last["standing"]["best_step"] == last["global_step"]:
        return last
    try:
        return read_checkpoint(folder / "checkpoints" / "best.ckpt")
    except Damaged as error:
        log.warning(f"{error} The model comes from the last checkpoint instead.")
        return last


def _example(data: Dataset, folder: Path) -> Path:
    """A test input to try the model on: its own file, or else one saved for the purpose."""
    item = data.index.items[data.sample("test", 1)[0]]
    if isinstance(item, Path):
        return item.absolute()
    with writing(path := folder / "media" / "example.npy") as file:
        np.save(file, (item.values if isinstance(item, Row) else np.array(item))[None])
    return path
