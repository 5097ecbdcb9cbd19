"""Enrol people from snapshots, and then name and group new ones, as a user would.

    python benchmarks/faces.py DATA [--people peopleDevTest.txt] [--seed N]

DATA is as for reproduce.py, with `lfw`, `flowers`, `yunet.onnx` and `dlib.onnx`. A snapshot is a photo of LFW,
resized, tilted and pasted off-centre into an enlarged flower photo of 2000 x 1500.
"""

import argparse
import random
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import adjusted_rand_score

import ladle

PEOPLE, ENROLLED, NEW, FACELESS = 20, 3, 5, 100
SIZE = 2000, 1500


def write_snapshots(data, folder, people="peopleDevTest.txt", seed=0):
    """Fills `known/PERSON/`, `new/PERSON/`, `strangers/` and `faceless/`. Returns where each snapshot's face is."""
    chance, flowers, centres = random.Random(seed), sorted((data / "flowers" / "test").glob("*/*.jpg")), {}
    names = [line.split()[0] for line in (data / "lfw" / people).read_text().splitlines()[1:]]
    photos = {name: sorted((data / "lfw" / "lfw" / name).glob("*.jpg")) for name in names}
    known = chance.sample([name for name in names if len(photos[name]) >= ENROLLED + NEW], PEOPLE)

    def snapshot(photo, place):
        scene, side = Image.open(chance.choice(flowers)).convert("RGB").resize(SIZE), chance.randint(250, 700)
        face = Image.open(photo).convert("RGBA").resize((side, side)).rotate(chance.uniform(-15, 15), Image.BICUBIC)
        corner = tuple(chance.randint(0, length - side) for length in SIZE)
        scene.paste(face, corner, face)
        (folder / place).mkdir(parents=True, exist_ok=True)
        scene.save(file := folder / place / photo.name, quality=90)
        centres[str(file)] = np.add(corner, side / 2)

    for name in known:
        for number, photo in enumerate(chance.sample(photos[name], ENROLLED + NEW)):
            snapshot(photo, f"{'known' if number < ENROLLED else 'new'}/{name}")
    for name in chance.sample([name for name in names if name not in known], PEOPLE):
        snapshot(photos[name][0], "strangers")
    (folder / "faceless").mkdir()
    for number, flower in enumerate(chance.sample(flowers, FACELESS)):
        Image.open(flower).convert("RGB").resize(SIZE).save(folder / "faceless" / f"{number}.jpg")
    return centres


def face_model(data, folder):
    files = {"data.detector": data / "yunet.onnx", "net.path": data / "dlib.onnx", "run.dir": folder / "run"}
    return ladle.train("metric/faces", folder / "known", files).model


def of_subjects(rows, centres):
    """LFW's photos have bystanders too. This keeps the row of each photo's own face, if that was found."""

    def is_subject(row):
        box = np.array(row.box.split(), int)
        return bool(row.box) and (abs(box[:2] + box[2:] / 2 - centres[row.input]) < box[2:] / 2).all()

    return list({row.input: row for row in rows if is_subject(row)}.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--people", default="peopleDevTest.txt")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        centres = write_snapshots(args.data, folder := Path(scratch), args.people, args.seed)
        model = face_model(args.data, folder)
        new, strangers, faceless = (
            model.search(folder / "known", folder / name, k=1) for name in ("new", "strangers", "faceless")
        )
        grouped = of_subjects(model.cluster(folder / "new"), centres)

    own = of_subjects(new, centres)
    named = [row for row in own if row.label == Path(row.input).parent.name]
    accepted, with_a_face = sum(row.same for row in named), set(faceless.input[faceless.error == ""])
    print(f"Of {PEOPLE * NEW} new photos: {len(own)} found, {len(named)} named, {accepted} accepted too.")
    print(f"Accepted under a wrong name, bystanders included: {new.same.sum() - accepted}.")
    print(f"Strangers accepted: {len(set(strangers.input[strangers.same]))} of {PEOPLE}.")
    print(f"Of {FACELESS} flower photos: {len(with_a_face)} show a face, {faceless.same.sum()} match.")
    groups = [row.cluster if row.cluster >= 0 else -1 - number for number, row in enumerate(grouped)]
    agreement = adjusted_rand_score([Path(row.input).parent.name for row in grouped], groups)
    print(f"cluster: adjusted Rand index {agreement:.3f}, with {sum(group < 0 for group in groups)} left alone.")


if __name__ == "__main__":
    main()
