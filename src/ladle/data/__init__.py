"""From a source to an index, a store and splits, with the codecs and targets that read them. It needs no torch."""

from ladle.data.codecs import Codec
from ladle.data.index import SPLITS, Index
from ladle.data.items import Array, Item, Row, Subject, Text
from ladle.data.reading import NONE, Reading
from ladle.data.spec import Spec
from ladle.data.splits import SKIPPED
from ladle.data.splits.record import Record
from ladle.data.store.parallel import chunk_size
from ladle.data.stream import Stream, by_class
from ladle.data.targets import LabelTarget, Target
from ladle.data.targets.classes import Classes
from ladle.data.targets.images import Images
from ladle.data.targets.tags import Tags
from ladle.data.targets.values import Values
