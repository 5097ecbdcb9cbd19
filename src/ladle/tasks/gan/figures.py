"""Show a GAN's samples, their progress over training, and their nearest training items."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ladle.data import Array
from ladle.evaluation.judge import SampleScorer
from ladle.inference import noise
from ladle.report import Figure, Sheet, Table, draw, interpolations, pictures
from ladle.tasks.gan.model import GanModel
from ladle.tensors import Dataset

MOST_CLASSES = 20
MOST_STAGES = 6
SHOWN = 12


def figures(model: GanModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    samples = torch.cat(list(model.sample_like(data, split, SHOWN)))
    distances, rows = SampleScorer(model, data, split).nearest_train(samples)
    cells = [(distance, data.index.names[row]) for distance, row in zip(distances.tolist(), rows.tolist(), strict=True)]
    shown = pictures(data.codec, samples, data.inputs(rows.numpy()))
    note = "Each sample, then the training item that is nearest to it."
    nearest = Table("nearest", "Nearest training neighbours", ("distance", "input"), cells, shown, note=note)
    if shown is None:
        return [nearest]
    codes = next(noise(SHOWN, model.net.code_size, 1, SHOWN))
    return [_samples(model), *_progress(run), *interpolations(model, codes, shows_items=False), nearest]


def _samples(model: GanModel) -> Figure:
    def drawn(count: int, target: int) -> Array:
        codes = next(noise(count, model.net.code_size, target, count))
        return np.asarray(draw(model.codec, model.apply(model.net.decode, codes, torch.full([count], target))))

    if len(classes := model.net.conditions[:MOST_CLASSES]) < 2:
        return Sheet("samples", "Samples", drawn(64, 0), 16, shows_items=False)
    images = [drawn(6, target) for target in range(len(classes))]
    return Table(
        "samples", "Samples of each class", ("class",), [(label,) for label in classes], images, shows_items=False
    )


def _progress(run: Path) -> list[Figure]:
    files = sorted((run / "media" / "val" / "samples").glob("step-*.png"))
    if len(files) < 2:
        return []
    files = [files[place] for place in np.unique(np.linspace(0, len(files) - 1, MOST_STAGES).round().astype(int))]
    strips = np.stack([np.asarray(Image.open(file).convert("RGB")) for file in files])
    note = "The same noise, at steps " + ", ".join(str(int(file.stem.split("-")[1])) for file in files) + "."
    return [Sheet("progress", "Progress", strips, 1, note=note, shows_items=False)]
