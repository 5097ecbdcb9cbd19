"""Read Parquet files whose rows hold pictures or sounds, as structs of `bytes` and `path` or as plain bytes."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ladle.data.items import Array
from ladle.files import Json
from ladle.storage.remote import File

if TYPE_CHECKING:
    import pyarrow as pa
    from pyarrow.parquet import FileMetaData, ParquetFile

SUFFIX = ".parquet"
BUFFER = 2**16


@lru_cache(maxsize=256)
def footer(file: File) -> "FileMetaData":
    from pyarrow.parquet import read_metadata

    with file.open(BUFFER) as opened:
        return read_metadata(opened)


def _opened(file: File) -> "ParquetFile":
    from pyarrow.parquet import ParquetFile

    return ParquetFile(file.open(BUFFER), metadata=footer(file))


def group_sizes(file: File) -> Array:
    """Return the rows and the bytes of each row group, which is the least that can be read."""
    groups = map(footer(file).row_group, range(footer(file).num_row_groups))
    return np.array([(one.num_rows, one.total_byte_size) for one in groups], np.int64).reshape(-1, 2)


def columns(file: File) -> dict[str, bool]:
    """Return the columns' names, and whether each holds files."""

    def holds_files(kind: "pa.DataType") -> bool:
        return "binary" in str(kind.field("bytes").type if str(kind).startswith("struct<bytes") else kind)[:12]

    return {field.name: holds_files(field.type) for field in footer(file).schema.to_arrow_schema()}


def class_names(file: File) -> dict[str, list[str]]:
    """Return the names that Hugging Face's `datasets` has noted for each column of classes, or of lists of them."""

    def names_in(feature: Json | list[Json]) -> list[str]:
        if isinstance(feature, list):
            return names_in(feature[0])
        return names_in(feature["feature"]) if "feature" in feature else feature.get("names", [])

    return {column: names for column, feature in _features(file).items() if (names := names_in(feature))}


def modalities(file: File) -> dict[str, str]:
    """Return the modality of each column that `datasets` has noted as pictures or sounds."""
    kinds = {"Image": "image", "Audio": "sound"}
    return {
        name: kinds[one["_type"]] for name, one in _features(file).items() if "_type" in one and one["_type"] in kinds
    }


def _features(file: File) -> Json:
    return json.loads((footer(file).metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})


def samples(file: File, input: str, others: Sequence[str]) -> Iterator[tuple[bytes, str, dict[str, object]]]:
    """Yield each row's file, that file's name if it has one, and those of the other values that the shard has."""
    with _opened(file) as opened:
        wanted = [input, *(name for name in others if name in columns(file))]
        for batch in opened.iter_batches(1024, columns=wanted, use_threads=False):
            for row in batch.to_pylist():
                yield *_unwrapped(row.pop(input)), row


@lru_cache(maxsize=8)
def files_of_group(file: File, input: str, group: int) -> list[bytes]:
    with _opened(file) as opened:
        return [_unwrapped(cell)[0] for cell in opened.read_row_group(group, [input], False)[0].to_pylist()]


def _unwrapped(cell: Json | bytes | None) -> tuple[bytes, str]:
    return (cell["bytes"] or b"", cell.get("path") or "") if isinstance(cell, dict) else (cell or b"", "")
