"""What the tests share: tiny data, and ways to run Ladle."""

import contextlib
import csv
import io
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import torch
from PIL import Image

from ladle.augment import Augment
from ladle.cli.main import main
from ladle.runtime.familiar import Familiar

ROOT = Path(__file__).parents[1]
LADLE = str(Path(sys.executable).parent / "ladle")
COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}


def picture(colour, seed, size=(16, 16)):
    noise = np.random.default_rng(seed).normal(0, 25, (*size, 3))
    return Image.fromarray((noise + colour).clip(0, 255).astype(np.uint8))


def write_classes(folder, counts, size=(16, 16), seed=0):
    """A folder for each class of `counts`, with noisy pictures of that class's colour."""
    for place, (name, count) in enumerate(counts.items()):
        (folder / name).mkdir(parents=True, exist_ok=True)
        colour = COLOURS.get(name, list(COLOURS.values())[place % 3])
        for number in range(count):
            picture(colour, [seed, place, number], size).save(folder / name / f"{number:03}.png")
    return folder


def write_people(folder, people, each, seed=0):
    """A folder for each identity: its own coarse pattern, under lighting and noise that change with the picture."""
    random = np.random.default_rng(seed)
    ramps = np.stack(np.meshgrid(*[np.linspace(-1, 1, 16)] * 2))[..., None]
    for person in range(people):
        (folder / f"p{person:02}").mkdir(parents=True)
        pattern = random.normal(128, 25, (4, 4, 3)).repeat(4, axis=0).repeat(4, axis=1)
        for number in range(each):
            light = (random.normal(0, 25, (2, 1, 1, 3)) * ramps).sum(axis=0) + random.normal(0, 25, 3)
            pixels = pattern + light + random.normal(0, 10, pattern.shape)
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"p{person:02}" / f"{number}.png")
    return folder


def describe_people(folder):
    """Write a table beside the folder, with tags and numbers for each picture."""
    files = sorted(folder.glob("*/*.png"))
    who = np.array([int(file.parent.name[1:]) for file in files])
    tags = [",".join(name for name, step in (("even", 2), ("third", 3)) if one % step == 0) for one in who]
    paths = [file.relative_to(folder.parent) for file in files]
    numbers = {"height": 1.5 + who / 40, "wealth": (100 * 1.4**who).round()}
    write_table(f"{folder}.csv", image=paths, tags=tags, **numbers, half=np.where(who < 9, "early", "late"))
    return folder


def blobs(counts, spread=1.0, length=6, seed=0):
    """Vectors in one cluster for each class, and their labels."""
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(0, spread, (len(labels), length))
    return (3 * np.eye(length)[labels] + noise).astype(np.float32), labels


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def json(self):
        return json.loads(self.out)


def cli(*words, code=0):
    """Run the command line in this process, and check its exit code."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        outcome = Outcome(main([str(word) for word in words]), out.getvalue(), err.getvalue())
    assert outcome.code == code, outcome.err
    return outcome


def refusal(*words):
    """The message with which a command is refused."""
    message = cli(*words, code=2).err.partition("Error: ")[2]
    assert 1 <= len(message.splitlines()) <= 2
    return message


def spawn(*words, cwd=None, **env):
    words = [str(word) for word in words]
    return subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=cwd, env=os.environ | env
    )


def ended(process, code=0):
    try:
        out, err = process.communicate(timeout=180)
    finally:
        process.kill()
    assert process.returncode == code, err
    return Outcome(code, out, err)


def wait_for(condition, process=None):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.communicate()[1]
        time.sleep(0.01)


def results(run):
    return json.loads((Path(run) / "results.json").read_text())


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def exported(run, *flags):
    cli("export", run, "-o", "model.onnx", *flags)
    session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    about = json.loads(session.get_modelmeta().custom_metadata_map["ladle"])
    return lambda **inputs: dict(zip(names, session.run(None, inputs), strict=True)), about


def write_table(path, **columns):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return Path(path)


def history(run):
    """`metrics.csv` without the timings."""
    rows = table(file) if (file := Path(run) / "metrics.csv").exists() else []
    return [{k: v for k, v in row.items() if not k.startswith("speed/")} for row in rows]


def checkpoint(run, name="last"):
    return torch.load(Path(run) / "checkpoints" / f"{name}.ckpt", weights_only=True)


def same_weights(first, second):
    if members := [folder.name for folder in Path(first).glob("members/*")]:
        return all(same_weights(Path(first, "members", name), Path(second, "members", name)) for name in members)
    one, other = checkpoint(first)["state_dict"], checkpoint(second)["state_dict"]
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)


def assert_same_run(first, second):
    assert same_weights(first, second)
    assert history(first) == history(second)
    assert len({Path(run, "model/weights.safetensors").read_bytes() for run in (first, second)}) == 1
    assert results(first) | {"train_seconds": 0} == results(second) | {"train_seconds": 0}


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path(folder).rglob("*") if path.is_file()}


def tone(hertz, seconds=0.25, rate=8000, seed=0):
    """With an overtone, a swell and a little noise."""
    time = np.arange(round(seconds * rate)) / rate
    wave = (np.sin(2 * np.pi * hertz * time) + 0.5 * np.sin(4 * np.pi * hertz * time)) * np.sin(np.pi * time / seconds)
    return 0.4 * wave + np.random.default_rng(seed).normal(0, 1e-4, len(time))


def write_sounds(folder, pitches, each):
    for pitch in pitches:
        (folder / str(pitch)).mkdir(parents=True)
        for number in range(each):
            wave = tone(pitch * (1 + 0.01 * number), 0.25 - 0.012 * number, seed=number)
            soundfile.write(folder / str(pitch) / f"{number}.wav", wave, 8000)
    return folder


def reviews(count):
    """Texts in two scripts, in which one word decides the label."""
    random, words = np.random.default_rng(0), {"good": ["好吃", "great"], "bad": ["太慢", "awful"]}
    filler, labels = ["今天", "外卖", "米饭", "the", "food", "was", "a", "bit"], ["good", "bad"] * (count // 2)
    return [" ".join(random.permutation([*random.choice(filler, 5), random.choice(words[x])])) for x in labels], labels


def write_masks(folder, count):
    """Noisy pictures of a red square, and masks that mark it with 1."""
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for number, (top, left) in enumerate(np.random.default_rng(0).integers(0, 10, (count, 2))):
        mask = np.zeros((16, 16), np.uint8)
        mask[top : top + 6, left : left + 6] = 1
        picture(np.where(mask[..., None], COLOURS["red"], 100), number).save(folder / "images" / f"{number}.png")
        Image.fromarray(mask).save(folder / "masks" / f"{number}.png")
    return folder


def augmentation(**settings):
    return Augment.read(settings)


def recorded_verbs(model, data):
    """The answers of a model that `tests/formats` keeps, as functions."""
    verbs = {
        "embed": lambda: model.embed(data)[::12, :8],
        "predict": lambda: model.predict(data, probs=True).probs[::12],
        "reconstruct": lambda: model.reconstruct(data)[:1],
        "sample": lambda: model.sample(1),
        "translate": lambda: model.translate(data, model.classes[0])[0],
    }
    if model.task == "regressor":
        verbs["predict"] = lambda: model.predict(data).high[::12]
    if model.task == "segmenter":
        verbs["predict"] = lambda: model.predict(data).shares[::3]
    found = {verb: answer for verb, answer in verbs.items() if verb in model.verbs}
    if model.task == "anomaly":
        found["score"] = lambda: model.score(data).score[::12]
    if model.card.arrays:
        found["unfamiliar"] = lambda: Familiar(**model.card.arrays).distances(torch.eye(1, model.net.encoder.features))
    return found


def write_tars(folder, files, count, name="train", **fields):
    """WebDataset's shards of some files, written by its own library. Each further field has a value for each file."""
    from webdataset import TarWriter

    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(files)), count)):
        with Path(folder, f"{name}-{number:03}.tar").open("wb") as file, TarWriter(file) as shard:
            for row in rows:
                own = {key: values[row] for key, values in fields.items()}
                shard.write({"__key__": f"{row:06}", files[row].suffix[1:]: files[row].read_bytes(), **own})
    return Path(folder)


def as_shards(classes, folder, count, name="train", mixed=True):
    """Shards of a folder of classes, with the classes' names beside them."""
    files, names = sorted(classes.glob("*/*")), sorted(one.name for one in classes.iterdir())
    files = list(np.random.default_rng(0).permutation(files)) if mixed else files
    write_tars(folder, files, count, name, cls=[names.index(file.parent.name) for file in files])
    Path(folder, "classes.txt").write_text("\n".join(names))
    return Path(folder)
