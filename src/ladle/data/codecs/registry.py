"""Which codec reads which data."""

from pathlib import Path

from ladle.data.codecs import Codec, Framing, Kept
from ladle.data.codecs.embeddings import EmbeddingCodec
from ladle.data.codecs.faces import FaceCodec
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.masks import MaskCodec
from ladle.data.codecs.sound import SoundCodec
from ladle.data.codecs.sound.extractor import ExtractorCodec
from ladle.data.codecs.text import TextCodec
from ladle.data.codecs.tokens import TokenCodec
from ladle.data.codecs.vectors import VectorCodec
from ladle.data.index import Index
from ladle.data.items import Item, Row, Text
from ladle.files import Json
from ladle.media import commonest, modality_of

CODECS: dict[str, type[Codec]] = {
    codec.modality: codec for codec in (ImageCodec, MaskCodec, SoundCodec, TextCodec, VectorCodec, EmbeddingCodec)
}

VARIANTS: dict[str, type[Codec]] = {codec.variant: codec for codec in (TokenCodec, ExtractorCodec, FaceCodec)}


def codec_from_json(content: Json, kept: Kept) -> Codec:
    kind = VARIANTS[content["variant"]] if "variant" in content else CODECS[content["modality"]]
    return kind.from_json(content, kept)


def _modality(item: Item) -> str | None:
    if isinstance(item, Path):
        return modality_of(item)
    if isinstance(item, Text):
        return "text"
    return "vector" if isinstance(item, Row) and item.values.ndim == 1 else "image"


def codec_class(index: Index) -> type[Codec]:
    return CODECS[commonest([_modality(item) for item in index.sample(index.items)]) or "image"]


def infer_codec(index: Index, framing: Framing) -> Codec:
    codec = codec_class(index).infer(index.sample(index.items), framing)
    return VectorCodec(shape=codec.shape, fields=index.fields) if index.fields else codec
