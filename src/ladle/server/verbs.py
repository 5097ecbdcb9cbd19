"""A model's verbs with rows of JSON as their answers. Each class has a verb's options, which come in the query."""

import base64
import io
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, ClassVar, Literal, cast

import numpy as np
from pydantic import BaseModel, Field

from ladle.data import Array, Codec, Index, Row
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.table import TableCodec
from ladle.errors import LadleError
from ladle.files import Json
from ladle.inference import Columns, GenerativeModel, Model
from ladle.server.inputs import MOST_INPUTS
from ladle.server.limits import check_inputs, check_outputs

if TYPE_CHECKING:
    from ladle.tasks.metric.identification.gallery import Gallery
    from ladle.tasks.metric.model import MetricModel

MOST_MATCHES = 20
PICTURES = ImageCodec(shape=())


class Verb(BaseModel, frozen=True, extra="forbid"):
    shares_batches: ClassVar[bool] = True  # Each row depends on its own input alone.
    takes: ClassVar[str] = "items"  # Or codes, or nothing.

    def check(self, model: Model, index: Index) -> None:
        """Refuse a request that would cost too much."""
        check_inputs(index.items, model.codec.source, draws_each=False)

    def rows(self, model: Model, index: Index) -> Iterable[Json]:
        raise NotImplementedError

    def reading(self) -> dict[str, str]:
        """Return the keys with which to read a table."""
        return {}


class OfItems(Verb, frozen=True):
    """These options are for a table that does not show how it is to be read."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None

    def reading(self) -> dict[str, str]:
        return self.model_dump(include=set(OfItems.model_fields), exclude_none=True)


class Predict(OfItems, frozen=True):
    """A label or numbers for each input, or each class's share of its area."""

    probs: bool = False
    unfamiliar: bool = False
    maps: bool = False
    masks: bool = False

    def check(self, model: Model, index: Index) -> None:
        check_inputs(index.items, model.codec.source, draws_each=hasattr(model, "masks") and self.maps)

    def rows(self, model: Model, index: Index) -> Iterator[Json]:
        if self.maps and not hasattr(model, "mapped"):
            raise LadleError("maps is for classifiers and segmenters.")
        if self.masks and not hasattr(model, "masks"):
            raise LadleError("masks is for segmenters.")
        predictions, masks = model.mapped if self.maps else model.predictions, {"masks": True} if self.masks else {}
        for row in _rows(predictions(index, self.probs, self.unfamiliar, **masks)):
            for name in () if row["error"] else row.keys() & {"probs", "shares"}:
                row[name] = dict(zip(model.classes, row[name].tolist(), strict=True))
            for name in () if row["error"] else row.keys() & {"map", "mask"}:
                row[name] = _as_json(row[name], PICTURES if name == "map" else model.spec.output)
            yield row


class Score(OfItems, frozen=True):
    """How unusual each input is."""

    maps: bool = False

    def check(self, model: Model, index: Index) -> None:
        check_inputs(index.items, model.codec.source, draws_each=self.maps)

    def rows(self, model: Model, index: Index) -> Iterator[Json]:
        if self.maps and model.codec.layout != "planes":
            raise LadleError("maps is for images and sounds.")
        for item, row in zip(index.items, _rows(model.scored(index, self.maps)), strict=True):
            if self.maps and not row["error"]:
                row["map"] = _as_json(model.draw_map(item, row["map"]), PICTURES)
            yield row


class Embed(OfItems, frozen=True):
    """A vector for each input, or for each face or stretch of sound in it."""

    def rows(self, model: Model, index: Index) -> Iterator[Json]:
        return _rows_of_records(model.embed(index, details=True))


class Reconstruct(OfItems, frozen=True):
    """Each input, encoded and decoded."""

    def check(self, model: Model, index: Index) -> None:
        super().check(model, index)
        check_outputs(len(index), model.spec.output.made)

    def rows(self, model: Model, index: Index) -> Iterator[Json]:
        for names, items, errors in model.reconstructions(index):
            for name, item, error in zip(names.tolist(), items, errors.tolist(), strict=True):
                yield {"input": name, "output": None if error else _as_json(item, model.spec.output), "error": error}


class Translate(OfItems, frozen=True):
    """Each image as one of the set `to`."""

    to: str

    def check(self, model: Model, index: Index) -> None:
        check_inputs(index.items, model.codec.source, draws_each=True)

    def rows(self, model: Model, index: Index) -> Iterator[Json]:
        for name, image, error in model.translations(index, self.to):
            yield {"input": name, "output": None if error else _as_json(image, PICTURES), "error": error}


class Verify(OfItems, frozen=True):
    """Whether two inputs show the same identity."""

    shares_batches = False
    far: float | None = None

    def rows(self, model: Model, index: Index) -> list[Json]:
        if len(index) != 2:
            raise LadleError(f"It takes two inputs to compare, not {len(index)}.")
        return [cast("MetricModel", model).verify(index.only([True, False]), index.only([False, True]), self.far)]


def search_in(gallery: "Gallery") -> type[Verb]:
    class Search(OfItems, frozen=True):
        """The nearest identities in the server's gallery, for each input or each face in it."""

        k: int = Field(5, gt=0, le=MOST_MATCHES)
        far: float = 0.01

        def rows(self, model: Model, index: Index) -> Iterator[Json]:
            return _rows(model.matches(gallery, index, self.k, self.far))

    return Search


class Cluster(OfItems, frozen=True):
    """The inputs' groups, by identity."""

    shares_batches = False
    threshold: float | None = None

    def check(self, model: Model, index: Index) -> None:
        if len(index) > MOST_INPUTS:
            raise LadleError(f"Up to {MOST_INPUTS} inputs can be grouped here, and these are {len(index):,}.")
        super().check(model, index)

    def rows(self, model: Model, index: Index) -> Iterator[Json]:
        return _rows_of_records(model.cluster(index, self.threshold))


class Sample(Verb, frozen=True):
    """New items."""

    shares_batches, takes = False, "nothing"
    n: int = Field(16, gt=0, le=MOST_INPUTS)
    label: str | None = None
    seed: int = 0

    def check(self, model: Model, index: Index) -> None:
        check_outputs(self.n, model.spec.output.made)

    def rows(self, model: Model, index: Index) -> list[Json]:
        made = cast(GenerativeModel, model).sample(self.n, self.label, self.seed)
        return _outputs(made, model)


class Decode(Verb, frozen=True):
    """The item for each code."""

    shares_batches, takes = False, "codes"
    label: str | None = None

    def check(self, model: Model, index: Index) -> None:
        check_outputs(len(index), model.spec.output.made)

    def rows(self, model: Model, index: Index) -> list[Json]:
        generative, codes = cast(GenerativeModel, model), [cast(Row, item).values for item in index.items]
        made = generative.decode(np.concatenate([generative.read_codes(code) for code in codes]), self.label)
        return _outputs(made, model)


VERBS = {
    verb.__name__.lower(): verb
    for verb in (Predict, Verify, Translate, Sample, Reconstruct, Score, Embed, Cluster, Decode)
}


def plain(value: object) -> object:
    """As JSON can hold it."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list):
        return [plain(one) for one in value]
    if isinstance(value, dict):
        return {key: plain(one) for key, one in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _rows(table: Iterable[Columns]) -> Iterator[Json]:
    """That of an input with an error has nothing else."""
    for columns in table:
        for cells in zip(*columns.values(), strict=True):
            row = dict(zip(columns, cells, strict=True))
            if row["error"]:
                row = dict.fromkeys(row) | {"input": row["input"], "error": row["error"]}
            yield row


def _rows_of_records(records: Array) -> Iterator[Json]:
    return _rows([{name: records[name] for name in records.dtype.names or ()}])


def _outputs(items: Array, model: Model) -> list[Json]:
    return [{"output": _as_json(item, model.spec.output)} for item in items]


def _as_json(item: Array, codec: Codec) -> object:
    """An image or a sound as a `data:` address, a table's row by its columns, and anything else as its numbers."""
    if isinstance(made := codec.made, TableCodec):
        return {str(column.name): cell for column, cell in zip(made.columns, made.cells(item), strict=True)}
    if not made.suffix:
        return item
    made.write(item, content := io.BytesIO())
    kind = "image/png" if made.suffix == ".png" else "audio/wav"
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
