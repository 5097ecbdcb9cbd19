"""The model folder, and applying a model to inputs. Imports neither Lightning nor Hydra."""

from ladle.inference.chunks import Chunker, pass_size
from ladle.inference.devices import best_device, has_bf16
from ladle.inference.export import Graph
from ladle.inference.folder import Card
from ladle.inference.generative import GenerativeModel, noise
from ladle.inference.model import Columns, Model, Records, Scores, records
from ladle.inference.supervised import SupervisedModel
