"""The short script that Ladle has to beat: a pretrained encoder's features, and logistic regression.

python frozen_features.py FOLDER

FOLDER has photos in train/CLASS/ and test/CLASS/, or texts and their classes in train.csv and test.csv.
"""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer


def photos(folder, split):
    name, files = "facebook/dinov2-small", sorted(folder.glob(f"{split}/*/*"))
    sizes = {"size": {"shortest_edge": 168}, "crop_size": {"height": 168, "width": 168}}
    prepare, net = AutoImageProcessor.from_pretrained(name, **sizes), AutoModel.from_pretrained(name)
    batches = ([Image.open(file).convert("RGB") for file in files[at : at + 32]] for at in range(0, len(files), 32))
    features = [net(**prepare(batch, return_tensors="pt")).pooler_output for batch in batches]
    return np.concatenate(features), [file.parent.name for file in files]


def texts(folder, split):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    with (folder / f"{split}.csv").open(encoding="utf-8", newline="") as file:
        rows = sorted(list(csv.reader(file))[1:], key=lambda row: len(row[0]))
    prepare, net, features = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name), []
    for at in range(0, len(rows), 32):
        batch = prepare([text for text, _ in rows[at : at + 32]], padding=True, truncation=True, return_tensors="pt")
        features.append((net(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(dim=1))
    return torch.nn.functional.normalize(torch.cat(features)).numpy(), [label for _, label in rows]


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    folder = Path(sys.argv[1])
    read, strength = (texts, 100) if (folder / "train.csv").exists() else (photos, 1)
    head = LogisticRegression(C=strength, max_iter=1000).fit(*read(folder, "train"))
    print("\n" + json.dumps({"accuracy": head.score(*read(folder, "test"))}))
