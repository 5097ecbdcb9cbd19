"""A model with its torch net: its folder, its scores and its export. It imports neither Lightning nor Hydra."""

from ladle.inference.chunks import Chunker, pass_size
from ladle.inference.devices import best_device, has_bf16
from ladle.inference.engine import Function
from ladle.inference.export.graphs import Graph
from ladle.inference.generative import GenerativeModel, noise
from ladle.inference.model import Model, Scores
from ladle.inference.supervised import SupervisedModel
from ladle.runtime.card import Card
from ladle.runtime.predictor import Columns, Records, records
