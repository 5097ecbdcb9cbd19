"""Which codec reads which data."""

from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from ladle.data.codecs import Codec, Framing, SavedFiles
from ladle.data.codecs.faces import FaceCodec
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.masks import MaskCodec
from ladle.data.codecs.image.tiled import TiledCodec
from ladle.data.codecs.inputs import InputsCodec
from ladle.data.codecs.sound import SoundCodec
from ladle.data.codecs.sound.extractor import ExtractorCodec
from ladle.data.codecs.table import TableCodec
from ladle.data.codecs.text import TextCodec
from ladle.data.codecs.tokens import TokenCodec
from ladle.data.codecs.vectors import VectorCodec
from ladle.data.index import Index
from ladle.data.items import Inputs, Item, Row, Text
from ladle.data.table import Table
from ladle.files import Json
from ladle.media import commonest, modality_of

CODECS: dict[str, type[Codec]] = {
    codec.modality: codec for codec in (ImageCodec, MaskCodec, SoundCodec, TextCodec, VectorCodec)
}

VARIANTS: dict[str, type[Codec]] = {
    codec.variant: codec for codec in (TokenCodec, ExtractorCodec, FaceCodec, TableCodec, TiledCodec, InputsCodec)
}


def codec_from_json(content: Json, kept: SavedFiles) -> Codec:
    kind = VARIANTS[content["variant"]] if "variant" in content else CODECS[content["modality"]]
    return kind.from_json(content, kept)


def _modality(item: Item) -> str | None:
    if isinstance(item, Path):
        return modality_of(item)
    if isinstance(item, Text):
        return "text"
    return "vector" if isinstance(item, Row) and item.values.ndim == 1 else "image"


def codec_class(index: Index) -> type[Codec]:
    if isinstance(first := index.items[0], Row) and isinstance(first.stack, Table):
        return TableCodec
    if isinstance(first, Inputs):
        return InputsCodec
    return CODECS[commonest([_modality(item) for item in index.sample(index.items)]) or "image"]


def infer_codec(index: Index, framing: Framing) -> Codec:
    if isinstance(first := index.items[0], Inputs):
        return InputsCodec.of({name: _input_codec(index, name, framing) for name in first})
    codec = codec_class(index).infer(index.sample(index.items), framing)
    return VectorCodec(shape=codec.shape, fields=index.fields) if index.fields else codec


def _input_codec(index: Index, name: str, framing: Framing) -> Codec:
    if name in index.fields:
        return VectorCodec(shape=tuple(index.fields[name]))
    kind = codec_class(own := index.of_input(name))
    # Sizes are for the images, and lengths for the sounds and texts.
    unused: Json = dict.fromkeys(("length", "rate") if kind is ImageCodec else ("size", "crop"))
    return kind.infer(own.sample(own.items), replace(framing, **unused))


def inherited_codec(theirs: Codec, own: Codec) -> Codec | None:
    """Return the codec of a model that is built on, if it has the same table. Its weights go by its own categories."""
    if theirs.columns and own.columns:
        meaning = attrgetter("name", "kind", "unit", "members")
        fits = list(map(meaning, theirs.columns)) == list(map(meaning, own.columns))
        assert isinstance(theirs, TableCodec)
        theirs = replace(theirs, table=own.columns) if fits else theirs  # This table may have another decimal mark.
    else:
        fits = {column.kind for column in theirs.columns or own.columns} == {"number"}
    return replace(theirs, preprocess=own.preprocess) if fits and theirs.blank().shape == own.blank().shape else None
