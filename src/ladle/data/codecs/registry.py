"""Which spec reads which data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ladle.console import muted
from ladle.data.codecs.embeddings import EncodedSpec
from ladle.data.codecs.image import ImageSpec
from ladle.data.codecs.image.masks import MaskSpec, mask_spec
from ladle.data.codecs.sound import SoundSpec
from ladle.data.codecs.text import TextSpec
from ladle.data.codecs.vectors import VectorSpec
from ladle.data.index import Index
from ladle.data.items import Item, Row, Text
from ladle.data.media import commonest, modality_of
from ladle.data.spec import Framing, Spec
from ladle.errors import LadleError
from ladle.settings import choose

SPECS: dict[str, type[Spec]] = {
    spec.modality: spec for spec in (ImageSpec, MaskSpec, SoundSpec, TextSpec, VectorSpec, EncodedSpec)
}
SAMPLE_SIZE = 1000


def _sample(index: Index, items: Sequence[Item]) -> list[Item]:
    trained = [item for item, split in zip(items, index.splits, strict=True) if split in ("train", "")] or list(items)
    return trained[:: len(trained) // SAMPLE_SIZE + 1]


def _modality(item: Item) -> str | None:
    if isinstance(item, Path):
        return modality_of(item)
    return (
        "text" if isinstance(item, Text) else "vector" if isinstance(item, Row) and item.values.ndim == 1 else "image"
    )


def spec_class(index: Index) -> type[Spec]:
    return SPECS[commonest([_modality(item) for item in _sample(index, index.items)]) or "image"]


def kind_of(index: Index) -> str:
    return spec_class(index).kind(_sample(index, index.items))


def infer_spec(index: Index, framing: Framing) -> Spec:
    spec = spec_class(index).infer(_sample(index, index.items), framing)
    if index.fields:
        spec = VectorSpec(shape=spec.shape, fields=index.fields)
    return labelled(replace(spec, target=_target(index, spec, framing) if index.paired else None), index)


def labelled(spec: Spec, index: Index) -> Spec:
    return replace(spec, classes=index.classes, integer_labels=index.integer_labels)


def _target(index: Index, spec: Spec, framing: Framing) -> Spec:
    if not isinstance(spec, ImageSpec):
        raise LadleError(f"data.target is for images, and this data is {spec.modality}s.")
    sample = _sample(index, index.paired)
    if masks := mask_spec(sample, spec):
        return masks
    with muted():
        return ImageSpec.infer(sample, replace(framing, size=f"{spec.shape[1]}x{spec.shape[2]}"))


def spec_from_json(content: Mapping[str, Any]) -> Spec:
    spec, _ = choose(SPECS, "modality", {"name": content.get("modality")})
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in content.items() if k != "modality"}
    fields["target"] = fields.get("target") and spec_from_json(fields["target"])
    return spec(**fields)
