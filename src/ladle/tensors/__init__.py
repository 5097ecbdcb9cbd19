"""The data as torch sees it. `ladle.data` knows only NumPy."""

from ladle.tensors.batches import Batch, of_stream
from ladle.tensors.codecs import prepare, scale, spread, to_array, to_tensor
from ladle.tensors.dataset import Dataset
