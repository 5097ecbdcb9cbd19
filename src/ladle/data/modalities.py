"""Which spec reads which data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ladle.data.images import ImageSpec
from ladle.data.index import Index
from ladle.data.items import Item, Row
from ladle.data.spec import Framing, Spec
from ladle.data.vectors import VectorSpec
from ladle.settings import choose

SPECS: dict[str, type[Spec]] = {"image": ImageSpec, "vector": VectorSpec}
SAMPLE_SIZE = 1000


def _sample(index: Index) -> tuple[type[Spec], list[Item]]:
    items = [item for item, split in zip(index.items, index.splits, strict=True) if split in ("train", "")]
    items = items or index.items
    is_vector = isinstance(items[0], Row) and items[0].values.ndim == 1
    return VectorSpec if is_vector else ImageSpec, items[:: len(items) // SAMPLE_SIZE + 1]


def kind_of(index: Index) -> str:
    spec, sample = _sample(index)
    return spec.kind(sample)


def infer_spec(index: Index, framing: Framing) -> Spec:
    spec, sample = _sample(index)
    return replace(spec.infer(sample, framing), classes=index.classes, integer_labels=index.integer_labels)


def spec_from_json(content: Mapping[str, Any]) -> Spec:
    spec, _ = choose(SPECS, "modality", {"name": content.get("modality")})
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in content.items() if k != "modality"}
    return spec(**fields)
