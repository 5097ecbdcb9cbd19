"""After training: save the best model, test it once, and say how it did."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from ladle.console import log, nearby
from ladle.data.dataset import Dataset
from ladle.data.items import Row
from ladle.files import write_json, writing
from ladle.inference.folder import Card
from ladle.inference.model import Model
from ladle.tasks import class_in, part
from ladle.training.checkpoint_files import Damaged, latest, read_checkpoint
from ladle.training.job import Job


def finish(job: Job) -> None:
    task, folder, data = job.config["task"]["name"], job.folder, job.data.dataset
    path, _ = latest(folder)
    assert path is not None
    last = read_checkpoint(path)
    best = _best(folder, last)
    job.module.load_state_dict(best["state_dict"])

    # The test goes through the model as it is saved, so that `eval` and `predict` cannot disagree with it.
    card = Card(task, job.module.net.section, data.spec, {}, job.config["data"]["name"])
    model: Model = class_in(task, "model", Model)(card, job.module.net.state_dict(), job.trainer.device_type)
    conclusion = part(task, "results")
    log.info("Testing the model and the baseline.")
    results = {
        "steps": last["global_step"],
        "train_seconds": round(last["callbacks"]["Progress"]["seconds"], 2),
        "monitor": job.module.monitor,
        "selected_step": best["global_step"],
        "counts": data.counts(),
        "val": best["standing"]["latest"],
        **conclusion.conclude(model, job.module),
    }
    model.save(folder / "model")
    example = _example(data, folder)
    write_json(folder / "results.json", results)  # Last, because it marks the run as finished.
    print(conclusion.summary(results, job.module).text(results, nearby(folder), nearby(example)), flush=True)


def _best(folder: Path, last: dict[str, Any]) -> dict[str, Any]:
    if last["standing"]["best_step"] == last["global_step"]:
        return last
    try:
        return read_checkpoint(folder / "checkpoints" / "best.ckpt")
    except Damaged as error:
        log.warning(f"{error} The model comes from the last checkpoint instead.")
        return last


def _example(data: Dataset, folder: Path) -> Path:
    """A test input to try the model on: its own file, or else a few items saved for the purpose."""
    items: list[Any] = [data.index.items[row] for row in data.sample("test", 8)]
    if isinstance(items[0], Path):
        return items[0].absolute()
    content = io.BytesIO()
    np.save(content, np.stack([item.values for item in items]) if isinstance(items[0], Row) else np.array(items[0]))
    with writing(path := folder / "media" / "example.npy") as file:
        file.write(content.getbuffer())
    return path
