"""A regressor of several inputs, beside a short script on the same split: ridge on TF-IDF, DINOv2 and the columns.

python benchmarks/several_inputs.py TABLE LABEL [OVERRIDE...]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from scipy.sparse import csr_array, hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from transformers import AutoModel

import ladle


@torch.no_grad()
def photo_features(paths):
    net = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    pixels = (np.asarray(Image.open(path).convert("RGB").resize((168, 168))) / 255 for path in paths)
    inputs = (torch.tensor((one - 0.45) / 0.225).float().permute(2, 0, 1)[None] for one in pixels)
    features = torch.cat([net(pixel_values=one).pooler_output for one in inputs])
    return torch.nn.functional.normalize(features).numpy()


def block(cells, kind, train, folder):
    if kind == "text":
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(cells[train].fillna(""))
        return words.transform(cells.fillna(""))
    if kind == "file":
        return photo_features(folder / cell for cell in cells)
    if kind == "category":
        return pd.get_dummies(cells).to_numpy(float)
    return ((cells - cells[train].mean()) / cells[train].std()).fillna(0).to_numpy()[:, None]


def script(file, label, run):
    frame, splits = pd.read_csv(file), pd.read_csv(run.dir / "splits.csv").split
    train, test = splits.isin(["train", "val"]).to_numpy(), (splits == "test").to_numpy()
    blocks = [block(frame[one.name], one.kind, train, file.parent) for one in run.model.codec.columns]
    inputs, truth = hstack([csr_array(one) for one in blocks], "csr"), frame[label].to_numpy()
    there, back = (np.log, np.exp) if run.model.target.skewed[0] else (np.asarray, np.asarray)
    ridge = GridSearchCV(Ridge(), {"alpha": np.logspace(-1, 2, 7)}).fit(inputs[train], there(truth[train]))
    return r2_score(truth[test], back(ridge.predict(inputs[test])))


if __name__ == "__main__":
    file, label, *overrides = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        run = ladle.train("regressor", file, [f"data.label={label}", f"run.dir={folder}/run", *overrides])
        print(f"Ladle: r2 {run.results['test']['r2']:.3f} in {time.perf_counter() - start:.0f} s")
        print(f"The best single input, {run.results['baseline']['name']}: r2 {run.results['baseline']['r2']:.3f}")
        print(f"The script: r2 {script(Path(file), label, run):.3f}")
