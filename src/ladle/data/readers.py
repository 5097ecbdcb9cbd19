"""Which ranks can read some items. Another machine may lack their files, or have others under the same names."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from ladle.data.hashes import digest_of_parts
from ladle.data.items import Inputs, Item, Member, Row, Subject, Text, Window
from ladle.data.shards.members import Members
from ladle.distributed import sharing
from ladle.errors import LadleError
from ladle.files import is_url
from ladle.storage.remote import File


def readers(items: Sequence[Item]) -> list[int]:
    if isinstance(items, Members):
        return readers_of_shards(items.source.files)
    return sharing.agreeing(partial(_as_found, [] if isinstance(items[0], Row) else items))


def require_readable(items: Sequence[Item], origin: str) -> None:
    if len(found := readers(items)) < sharing.available():
        raise LadleError(
            f"Each rank has to read {origin} as it trains, and only {len(found)} find the same files there. "
            "Put it on a shared disk or in a bucket, or copy it with the files' times, as rsync -a does."
        )


def readers_of_shards(files: Sequence[File]) -> list[int]:
    return sharing.agreeing(partial(_as_found, [Path(file.url) for file in files if not is_url(file.url)]))


def places(items: Sequence[Item], firsts: Sequence[int]) -> list[float] | None:
    """Return where among the ranks the parts that start with some rows belong, if the items lie in shards."""
    return items.places(np.array(firsts, int)).tolist() if isinstance(items, Members) else None


def are_files(items: Sequence[Item]) -> bool:
    """Say whether the items still have to be read. Arrays and texts in memory are decoded sooner than sent."""
    return not isinstance(items[0], Row | Text)


def _as_found(items: Sequence[Item]) -> str:
    found = (file.stat() if file.is_file() else None for item in items for file in _files(item))
    return digest_of_parts(f"{status and (status.st_size, int(status.st_mtime))}" for status in found)


def _files(item: Item) -> Iterator[Path]:
    if isinstance(item, Inputs):
        yield from (file for part in item.values() for file in _files(part))
    elif isinstance(item, Subject | Window):
        yield from _files(item[0])
    elif isinstance(item, Path):
        yield item
    elif isinstance(item, Member) and not is_url(item.name):
        yield from islice(filter(Path.is_file, Path(item.name).parents), 1)
