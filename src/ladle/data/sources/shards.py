"""Find shards, work out which of their fields are the input and the label, and index them on all ranks."""

import pickle
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from ladle.console import log, progress
from ladle.data.index import Index
from ladle.data.labels import as_list, entries_of, from_columns, is_list
from ladle.data.lazy import Strings
from ladle.data.readers import readers_of_shards
from ladle.data.reading import NONE, Reading, checked_weights
from ladle.data.shards import parquet, tar
from ladle.data.shards.members import Members, Source, dealt
from ladle.data.shards.shard import Shard, is_parquet, reading
from ladle.data.sources.folders import label_pattern, labelled_by
from ladle.data.sources.split_names import split_in_name, split_of_folder
from ladle.data.sources.tables import names
from ladle.data.store.parallel import in_parallel
from ladle.distributed import sharing
from ladle.errors import LadleError, NotThere, counted, listed
from ladle.files import digest, is_url, writing
from ladle.media import MODALITIES, modality_in, walk_names
from ladle.storage import cache, remote
from ladle.storage.remote import File

CLASS_FILES = "classes.txt", "classnames.txt"
MOST_PICTURES = 10  # A folder of shards may have a few, as for its README.
MOST_GROUP = 256, 2**27  # A row group with more rows or bytes is too large to read for a few items.
MANY_SHARDS = 256  # Of so many, each rank gets a fair mix of the classes even if they are sorted.
FIRST_BYTES = 2**18
NUMBERED = re.compile(r"(.*?)(\d+)(?:-of-(\d+)[^/]*|\.[a-z.]+)")
TABLES = ".csv", ".tsv", ".xlsx", ".jsonl", ".npy", ".npz"


class Fields(NamedTuple):
    """These are what the first sample of a shard has."""

    media: dict[str, str]  # Each has its modality.
    others: list[str]
    classes: dict[str, list[str]]


def files_of(source: str) -> list[File]:
    """Return the files at a URL, of a pattern, or at a local path that may hold shards. Otherwise, return none."""
    if is_url(source) or remote.is_pattern(source):
        return remote.files_at(source)
    path, pictures = Path(source).expanduser(), 0
    if not path.is_dir():
        return remote.files_at(source) if path.is_file() and may_be_shard(path.name) else []
    found = []
    for name in walk_names(path):
        if (pictures := pictures + (MODALITIES.get(Path(name).suffix.lower(), "text") != "text")) > MOST_PICTURES:
            return []
        if may_be_shard(name) or name.lower().endswith(TABLES):
            found.append(name)
    if not any(map(may_be_shard, found)):
        return []
    return [file for name in found for file in remote.files_at(str(path / name))]


def shards_among(files: Sequence[File]) -> list[File]:
    """Return those that are shards. A single tar file may also be an archive of a folder, and Parquet a mere table."""
    tars, tables = (
        [one for one in files if one.name.lower().endswith(suffixes)] for suffixes in (tar.SUFFIXES, parquet.SUFFIX)
    )
    has_table = any(one.name.lower().endswith(TABLES) for one in files)
    if tars and _are_shards(tars, has_table):
        return tars
    return tables if tables and _fields(tables[0]).media else []


def _are_shards(tars: Sequence[File], has_table: bool) -> bool:
    try:
        first = next(tar.samples(tars[0], FIRST_BYTES), {})
    except (OSError, EOFError, ValueError):
        return len(tars) > 1 and not has_table  # Reading it will name the damage.
    if not any(modality_in(one.content, f".{name}") in ("image", "sound") for name, one in first.items()):
        return False
    is_numbered = all(re.search(r"\d", one.name) or split_in_name(one.name) for one in tars)
    is_flat = "json" in first and "/" not in first["json"].key.removeprefix("./")
    return "cls" in first or (is_numbered and (is_flat or (len(tars) > 1 and not has_table)))


def may_be_shard(name: str) -> bool:
    return name.lower().endswith((*tar.SUFFIXES, parquet.SUFFIX))


def _fields(file: File) -> Fields:
    with reading(file):
        if is_parquet(file):
            kinds = parquet.columns(file)
            noted = parquet.modalities(file)
            media = {
                name: noted.get(name) or modality_in(*next(parquet.samples(file, name, ()), (b"", ""))[:2])
                for name in kinds
                if kinds[name]
            }
            others, classes = [name for name in kinds if not kinds[name]], parquet.class_names(file)
        else:
            sample = next(tar.samples(file, FIRST_BYTES), {})
            media = {name: modality_in(one.content, f".{name}") for name, one in sample.items()}
            others, classes = list(tar.values_of(sample)), {}
    return Fields({name: own for name, own in media.items() if own and own != "text"}, others, classes)


def index_shards(shards: Sequence[File], asked: Reading, origin: str, as_inputs: bool = False) -> Index:
    """Index some shards, all of them if they are a model's inputs."""
    top = remote.common_folder(shards)
    if not (as_inputs or remote.BRACES.search(origin) or len(shards) == 1):
        _require_all(shards, is_whole="*" not in origin)
    by_file = dict.fromkeys(shards, "") if as_inputs else _splits(shards, top, not remote.is_pattern(origin))
    fields = _fields(next((file for file, split in by_file.items() if split == "train"), shards[0]))
    if as_inputs and not (isinstance(asked.input, str) and asked.input in fields.media):
        asked = replace(asked, input=None)
    input, target = _inputs(fields, asked, origin)
    pattern = isinstance(asked.label, str) and "(" in asked.label
    labels = [] if pattern else _labels(fields, asked, origin)
    group = asked.group if asked.group in fields.others else None
    weight = asked.weight if asked.weight in fields.others else None
    items, values = _scanned(by_file, input, fields, [*labels, *filter(None, (group, weight))])
    classes = fields.classes | ({"cls": own} if "cls" in labels and (own := _class_file(top)) else {})
    index = Index(
        origin,
        Strings(f"{shard.file.url.removeprefix(top)}/{key}" for shard in items.shards for key in shard.keys),
        items,
        from_columns(labels, [_named(values[name], classes.get(name, ())) for name in labels]) if labels else [],
        list(chain.from_iterable([by_file[shard.file]] * len(shard) for shard in items.shards)),
        values[group] if group else [""] * len(items),
        labels_from="array" if set(labels) & set(classes) else "table",
        label_names=labels,
        class_order=classes.get(labels[0], ()) if len(labels) == 1 else (),
        how_to_label=f"Name them as data.label. The shards have {listed(fields.others) or 'no other field'}.",
    )
    if not labels:
        index = _labelled_by_names(index, asked)
    if weight:
        index.weights = checked_weights(
            np.array([own or "nan" for own in values[weight]], float), index.names.__getitem__
        )
    if target:
        index.target_images = _scanned(by_file, target, fields, [])[0]
    items.by_blocks = len(by_file) < MANY_SHARDS and _are_sorted(index.labels, items)
    what = f"{input}, labelled by {listed(labels)}" if labels else input
    log.info(f"{counted(len(by_file), 'shard')} with {counted(len(items), 'item')}: {what}.")
    return index


def _require_all(shards: Sequence[File], is_whole: bool) -> None:
    """Raise if a numbered series has a gap, or if a whole folder has fewer shards than their names say."""
    series = defaultdict(list)
    for found in filter(None, (NUMBERED.fullmatch(file.url) for file in shards)):
        series[found[1], int(found[3] or 0)].append(found[2])
    for (start, total), written in series.items():
        numbers, is_counted = set(map(int, written)), bool(total) or min(written).startswith("0")
        first, last = min(numbers), max(numbers) if is_counted else min(numbers)
        if total and is_whole:
            first, last = (1, total) if total in numbers else (0, total - 1)
        if missing := [f"{number:0{len(min(written))}}" for number in range(first, last + 1) if number not in numbers]:
            raise LadleError(
                f"Of the shards {start}*, these are missing: {listed(missing)}. "
                "To go without, name the others in braces."
            )


def _splits(shards: Sequence[File], top: str, is_whole: bool) -> dict[File, str]:
    """Return the split that each shard's name or folder gives it, or '' if they do not make a difference."""
    paths = {file: file.url.removeprefix(top).split("/") for file in shards}
    found = {
        file: split_in_name(path[-1]) or next(filter(None, map(split_of_folder, path[:-1])), "")
        for file, path in paths.items()
    }
    subsets = {tuple(paths[file][:-1]) for file in shards if split_in_name(file.name) == "train"}
    if len(subsets) > 1 and is_parquet(shards[0]) and is_whole:
        raise LadleError(f"{top} has several subsets: {listed(sorted(map('/'.join, subsets)))}. Give one of them.")
    if "train" in found.values() and (others := [file.name for file, split in found.items() if not split]):
        log.warning(f"Leaving out {listed(others, 3)}, whose names give no split.")
        found = {file: split for file, split in found.items() if split}
    return found if len(set(found.values())) > 1 else dict.fromkeys(found, "")


def _inputs(fields: Fields, asked: Reading, origin: str) -> tuple[str, str | None]:
    """Return the fields of the input and of any target image."""
    for key, name in (("input", asked.input), ("target", None if asked.target == "auto" else asked.target)):
        if name is not None and (not isinstance(name, str) or name not in fields.media):
            raise NotThere(f"data.{key}={name} is none of the pictures or sounds in {origin}: {listed(fields.media)}.")
    if not fields.media:
        raise LadleError(f"The samples of {origin} hold no picture and no sound, but {listed(fields.others)}.")
    usual = sorted(fields.media, key=lambda name: (bool(re.search("mask|seg|label|annot|target", name)), name == "png"))
    input = str(asked.input or next((name for name in usual if name != asked.target), usual[0]))
    return input, next((name for name in usual if name != input), None) if asked.target == "auto" else asked.target


def _labels(fields: Fields, asked: Reading, origin: str) -> list[str]:
    if missing := [name for name in asked.label_names(fields.others) if name not in fields.others]:
        raise NotThere(f"{origin} has no field {listed(missing)}. Beside the input, it has {listed(fields.others)}.")
    if asked.label is not None:
        return asked.label_names(fields.others)
    usual = ["cls", *chain.from_iterable(names.LABELS)]
    known = sorted(
        (name for name in fields.others if names.plain(name) in usual), key=lambda x: usual.index(names.plain(x))
    )
    return [*(name for name in known if name in fields.classes), *fields.classes, *known][:1]


def _class_file(top: str) -> list[str]:
    file = next((one for name in CLASS_FILES for one in remote.files_below(top + name)), None)
    return [line.strip() for line in file.read(0, file.size).decode("utf-8-sig").strip().splitlines()] if file else []


def _named(labels: list[str], classes: Sequence[str]) -> list[str]:
    """Return the labels with names in place of numbers. The hub gives -1 to an item whose label is withheld."""
    known = {"-1": "", **{str(number): name for number, name in enumerate(classes)}} if classes else {}
    for label in set(filter(is_list, set(labels))) if classes else ():
        known[label] = as_list(known.get(one, one) for one in entries_of(label))
    return [known.get(label, label) for label in labels]


def _labelled_by_names(index: Index, asked: Reading) -> Index:
    """Without a field of labels, go by a pattern or by the folders inside the shards."""
    if pattern := label_pattern(asked, index.names):
        return replace(labelled_by(index, pattern), labels_from="names")
    keys = (key for shard in cast(Members, index.items).shards for key in shard.keys)
    folders = [sys.intern(key.rpartition("/")[0].rpartition("/")[2]) for key in keys]
    are_classes = asked.label != NONE and 1 < len(set(folders)) <= len(folders) / 2 and not folders[0].isdecimal()
    return replace(index, labels=folders if are_classes else [""] * len(index), labels_from="names")


def _are_sorted(labels: Sequence[str], items: Members) -> bool:
    """Say whether most shards lack many of the labels, so that a rank with a few whole shards would too."""
    ends = np.cumsum([0, *map(len, items.shards)]).tolist()
    return bool(np.median([len(set(labels[a:b])) for a, b in pairwise(ends)]) < 0.6 * len(set(labels)))


def _scanned(
    splits: dict[File, str], input: str, fields: Fields, others: list[str]
) -> tuple[Members, dict[str, list[str]]]:
    """Return the items of one field, and the values of some others. Each shard is read once, by its own rank."""
    files = tuple(splits)
    with reading(first := files[0]):
        is_whole = (parquet.group_sizes(first) > MOST_GROUP).any() if is_parquet(first) else tar.is_compressed(first)
    spans = dealt(np.array([file.size + 1 for file in files]), list(splits.values()))
    source = Source(files, input, fields.media[input], spans, bool(is_whole))

    def scan(file: File) -> Shard:
        return Shard.scan(file, input, others, source.copies)

    with cache.entry("stores", key := digest(f"index {source.key} {others}")) as entry:
        if not entry.exists():
            work, middles = (
                partial(in_parallel, scan, threads=4 if source.is_remote else 1),
                (spans @ [1, 0.5]).tolist(),
            )
            each = sharing.shared(
                work, files, key=key, ranks=partial(readers_of_shards, files), places=middles, at_once=4
            )
            with (
                entry.building() as draft,
                writing(draft / "shards.pickle") as file,
                progress("Indexing", len(files), "shards") as meter,
            ):
                for shard in each:
                    pickle.dump(shard, file)
                    meter.advance()
        with (entry.folder / "shards.pickle").open("rb") as file:
            shards: list[Shard] = [pickle.load(file) for _ in files]
    values = {name: [sys.intern(one) for shard in shards for one in shard.values[name]] for name in others}
    if not any(map(len, shards)):
        raise LadleError(f"{remote.common_folder(files)} has only empty shards.")
    return Members(source, [replace(shard, values={}) for shard in shards]), values
