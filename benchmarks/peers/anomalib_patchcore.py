"""anomalib's PatchCore on a folder in MVTec's layout.

python benchmarks/peers/anomalib_patchcore.py FOLDER BACKBONE CORESET_RATIO
"""

import json
import sys
import tempfile
from pathlib import Path

from anomalib.data import Folder
from anomalib.engine import Engine
from anomalib.metrics import AUROC, Evaluator
from anomalib.models import Patchcore

root, backbone, ratio = Path(sys.argv[1]), sys.argv[2], float(sys.argv[3])
kinds = sorted(folder.name for folder in (root / "ground_truth").iterdir())
data = Folder(
    name="parts",
    root=root,
    normal_dir="train/good",
    normal_test_dir="test/good",
    abnormal_dir=[f"test/{kind}" for kind in kinds],
    mask_dir=[f"ground_truth/{kind}" for kind in kinds],
    val_split_mode="none",  # Its usual validation would take half of the test, or score all of it twice.
    num_workers=0,
)
evaluator = Evaluator(test_metrics=[AUROC(fields=["pred_score", "gt_label"], prefix="image_")])
model = Patchcore(backbone, coreset_sampling_ratio=ratio, evaluator=evaluator, post_processor=False, visualizer=False)
with tempfile.TemporaryDirectory() as scratch:
    engine = Engine(default_root_dir=scratch, logger=False, enable_progress_bar=False, limit_val_batches=0)
    engine.fit(model, datamodule=data)
    (scores,) = engine.test(model, datamodule=data)
print(json.dumps({"roc_auc": scores["image_AUROC"]}))
