"""After training: save the best model, test it once, and say how it did."""

from pathlib import Path
from typing import Any

import numpy as np

from ladle.console import log, nearby
from ladle.data.dataset import Dataset
from ladle.data.items import Row
from ladle.files import write_json, writing
from ladle.inference.folder import Card, write_model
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
    reading = {key: job.config["data"][key] for key in ("name", "input", "label")}
    card = Card(task, job.module.net.section, data.spec, {}, reading)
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
        **conclusion.conclude(model, job.module, folder),
    }
    write_model(folder / "model", model.card, model.net.state_dict())
    source = job.config["data"]["path"] or job.config["data"]["name"]
    examples = {"INPUT": nearby(_example(data, folder)), "DATA": nearby(Path(source)) if source else "GALLERY"}
    examples["OUT"] = "out.png" if len(data.spec.shape) == 3 else "out.npy"
    write_json(folder / "results.json", results)  # Last, because it marks the run as finished.
    print(conclusion.summary(results, job.module).text(results, nearby(folder), examples), flush=True)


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
