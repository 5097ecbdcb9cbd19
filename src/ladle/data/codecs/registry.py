"""Which codec reads which data."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import cast

from ladle.data.codecs import Codec, Framing, SavedFiles
from ladle.data.codecs.faces import FaceCodec
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.masks import MaskCodec
from ladle.data.codecs.image.segments import ClassMapCodec, SceneCodec
from ladle.data.codecs.image.tiled import TiledCodec
from ladle.data.codecs.inputs import InputsCodec
from ladle.data.codecs.rows import RowCodec
from ladle.data.codecs.series import SeriesCodec
from ladle.data.codecs.sound import SoundCodec
from ladle.data.codecs.sound.extractor import ExtractorCodec
from ladle.data.codecs.table import TableCodec
from ladle.data.codecs.text import TextCodec
from ladle.data.codecs.tokens import TokenCodec
from ladle.data.codecs.vectors import VectorCodec
from ladle.data.index import Index
from ladle.data.items import VALUES, Inputs, Item, Member, Row, TableRow, Text
from ladle.data.table import Table
from ladle.errors import LadleError, listed
from ladle.files import Json
from ladle.media import commonest, modality_of

CODECS: dict[str, type[Codec]] = {
    codec.modality: codec for codec in (ImageCodec, MaskCodec, ClassMapCodec, SoundCodec, TextCodec, VectorCodec)
}

VARIANTS: dict[str, type[Codec]] = {
    codec.variant: codec
    for codec in (
        TokenCodec,
        ExtractorCodec,
        FaceCodec,
        TableCodec,
        TiledCodec,
        SceneCodec,
        InputsCodec,
        RowCodec,
        SeriesCodec,
    )
}


def codec_from_json(content: Json, kept: SavedFiles) -> Codec:
    kind = VARIANTS[content["variant"]] if "variant" in content else CODECS[content["modality"]]
    return kind.from_json(content, kept)


def _modality(item: Item) -> str | None:
    if isinstance(item, Path):
        return modality_of(item)
    if isinstance(item, Member):
        return item.modality
    if isinstance(item, Text):
        return "text"
    return "vector" if isinstance(item, Row) and item.values.ndim == 1 else "image"


def codec_class(index: Index) -> type[Codec]:
    if isinstance(first := index.items[0], Row) and isinstance(first.stack, Table):
        return TableCodec
    if isinstance(first, Inputs):
        return RowCodec if isinstance(first, TableRow) else InputsCodec
    return CODECS[commonest([_modality(item) for item in index.sample(index.items)]) or "image"]


def infer_codec(index: Index, framing: Framing) -> Codec:
    if isinstance(index.items[0], TableRow):
        return row_codec(index, framing, infer_codec)
    if isinstance(first := index.items[0], Inputs):
        return InputsCodec.of({name: _input_codec(index, name, framing) for name in first})
    codec = codec_class(index).infer(index.sample(index.items), framing)
    return VectorCodec(shape=codec.shape, fields=index.fields) if index.fields else codec


def _input_codec(index: Index, name: str, framing: Framing) -> Codec:
    if name in index.fields:
        return VectorCodec(shape=tuple(index.fields[name]))
    kind = codec_class(own := index.of_input(name))
    return kind.infer(own.sample(own.items), _framing_of(kind, framing))


def _framing_of(kind: type[Codec], framing: Framing) -> Framing:
    """Return the settings for one of several inputs. Sizes are for the images, and lengths for the sounds and texts."""
    unused: Json = dict.fromkeys(
        {"image": ("length", "rate"), "text": ("size", "crop", "rate")}.get(kind.modality, ("size", "crop"))
    )
    return replace(framing, **unused)


def row_codec(index: Index, framing: Framing, infer: Callable[[Index, Framing], Codec]) -> RowCodec:
    """Return the codec of rows with several inputs. All inputs of one modality share a codec, which `infer` makes."""
    assert index.reading is not None
    media = [column for column in index.reading.saved or () if column.kind in ("file", "text")]
    rows = cast(list[TableRow], index.sample(index.items))
    filled = {str(column.name): [row[str(column.name)] for row in rows if row[str(column.name)]] for column in media}
    if empty := [name for name, items in filled.items() if not items]:
        raise LadleError(f"The training rows have nothing in {listed(empty)}. Leave it out of data.input.")
    kinds, shared = {name: codec_class(_index_of(items)) for name, items in filled.items()}, dict[type[Codec], Codec]()
    for kind in dict.fromkeys(kinds.values()):
        items = [item for name, own in filled.items() if kinds[name] is kind for item in own]
        shared[kind] = infer(_index_of(items), _framing_of(kind, framing))
    codecs = {name: shared[kind] for name, kind in kinds.items()}
    if VALUES in rows[0]:
        codecs[VALUES] = TableCodec.infer([row[VALUES] for row in rows], Framing())
    return RowCodec.of(codecs, media=tuple(media))


def _index_of(items: list[Item]) -> Index:
    return Index("the table", items=items, splits=[""] * len(items))


def inherited_codec(theirs: Codec, own: Codec) -> Codec | None:
    """Return the codec of a model that is built on, if it has the same table. Its weights go by its own categories."""
    if isinstance(theirs, RowCodec) or isinstance(own, RowCodec):
        return theirs if theirs.columns == own.columns and theirs.shape == own.shape else None
    if theirs.columns and own.columns:
        meaning = attrgetter("name", "kind", "unit", "members")
        fits = list(map(meaning, theirs.columns)) == list(map(meaning, own.columns))
        assert isinstance(theirs, TableCodec)
        theirs = replace(theirs, table=own.columns) if fits else theirs  # This table may have another decimal mark.
    else:
        fits = {column.kind for column in theirs.columns or own.columns} == {"number"}
    return replace(theirs, preprocess=own.preprocess) if fits and theirs.blank().shape == own.blank().shape else None
