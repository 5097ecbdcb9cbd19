"""Training recipes on PyTorch Lightning and Hydra.

Names are imported on first use, so that the command line starts at once and `load` never imports Lightning.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ladle.callbacks.curves import Curves as Curves
    from ladle.callbacks.gradient_norms import GradientNorms as GradientNorms
    from ladle.callbacks.histograms import Histograms as Histograms
    from ladle.callbacks.scalars import Scalars as Scalars
    from ladle.callbacks.tiles import Tiles as Tiles
    from ladle.core.datamodule import TaskDataModule as TaskDataModule
    from ladle.core.module import Losses as Losses
    from ladle.core.module import TaskModule as TaskModule
    from ladle.data.spec import Spec as Spec
    from ladle.data.stream import Stream as Stream
    from ladle.errors import LadleError as LadleError
    from ladle.inference.model import Model as Model
    from ladle.nets import GenerativeNet as GenerativeNet
    from ladle.report.summary import Summary as Summary
    from ladle.runs.api import train as train
    from ladle.runs.folder import Run as Run
    from ladle.tasks import load as load
    from ladle.tasks.anomaly.module import AnomalyDataModule as AnomalyDataModule
    from ladle.tasks.anomaly.module import AnomalyModule as AnomalyModule
    from ladle.tasks.autoencoder.module import AutoencoderDataModule as AutoencoderDataModule
    from ladle.tasks.autoencoder.module import AutoencoderModule as AutoencoderModule
    from ladle.tasks.autoencoder.net import Reconstructor as Reconstructor
    from ladle.tasks.classifier.module import ClassifierDataModule as ClassifierDataModule
    from ladle.tasks.classifier.module import ClassifierModule as ClassifierModule
    from ladle.tasks.gan.module import GanDataModule as GanDataModule
    from ladle.tasks.gan.module import GanModule as GanModule
    from ladle.tasks.metric.module import MetricDataModule as MetricDataModule
    from ladle.tasks.metric.module import MetricModule as MetricModule
    from ladle.tasks.regressor.module import RegressorDataModule as RegressorDataModule
    from ladle.tasks.regressor.module import RegressorModule as RegressorModule
    from ladle.tasks.segmenter.module import SegmenterDataModule as SegmenterDataModule
    from ladle.tasks.segmenter.module import SegmenterModule as SegmenterModule
    from ladle.tasks.translation.module import TranslationDataModule as TranslationDataModule
    from ladle.tasks.translation.module import TranslationModule as TranslationModule
    from ladle.tensors.batches import Batch as Batch

_HOMES = {
    "train": "runs.api",
    "load": "tasks",
    "Run": "runs.folder",
    "LadleError": "errors",
    "ClassifierModule": "tasks.classifier.module",
    "ClassifierDataModule": "tasks.classifier.module",
    "RegressorModule": "tasks.regressor.module",
    "RegressorDataModule": "tasks.regressor.module",
    "MetricModule": "tasks.metric.module",
    "MetricDataModule": "tasks.metric.module",
    "AutoencoderModule": "tasks.autoencoder.module",
    "AutoencoderDataModule": "tasks.autoencoder.module",
    "AnomalyModule": "tasks.anomaly.module",
    "AnomalyDataModule": "tasks.anomaly.module",
    "GanModule": "tasks.gan.module",
    "GanDataModule": "tasks.gan.module",
    "TranslationModule": "tasks.translation.module",
    "TranslationDataModule": "tasks.translation.module",
    "SegmenterModule": "tasks.segmenter.module",
    "SegmenterDataModule": "tasks.segmenter.module",
    "Scalars": "callbacks.scalars",
    "Histograms": "callbacks.histograms",
    "GradientNorms": "callbacks.gradient_norms",
    "Tiles": "callbacks.tiles",
    "Curves": "callbacks.curves",
    "TaskModule": "core.module",
    "TaskDataModule": "core.datamodule",
    "Batch": "tensors.batches",
    "Losses": "core.module",
    "Spec": "data.spec",
    "GenerativeNet": "nets",
    "Reconstructor": "tasks.autoencoder.net",
    "Stream": "data.stream",
    "Model": "inference.model",
    "Summary": "report.summary",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ladle' has no attribute '{name}'")
    return getattr(importlib.import_module(f"ladle.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
