"""Which of a folder's files are data, and of what modality."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ladle.errors import LadleError

SUFFIXES = {
    "image": ".jpg .jpeg .jpe .jfif .png .webp .bmp .gif .tif .tiff .pgm .ppm .pbm .avif .heic .heif",
    "sound": ".wav .wave .flac .ogg .oga .opus .mp3 .aif .aiff .m4a",
    "text": ".txt",
}
MODALITIES = {suffix: modality for modality, suffixes in SUFFIXES.items() for suffix in suffixes.split()}
# For files with an odd extension or none. TIFF's is left out, because cameras' raw files share it.
SIGNATURES = {
    "image": ((0, b"\xff\xd8\xff"), (0, b"\x89PNG"), (0, b"GIF8"), (8, b"WEBP")),
    "sound": ((8, b"WAVE"), (0, b"fLaC")),
}
CLUTTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "__pycache__")


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files below a folder, sorted. Hidden ones and runs are left out, and links are followed unless they loop."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise LadleError(f"Cannot list the folder {folder}: {error.strerror}.") from error
    if above and {".lock", "config.yaml"} <= {entry.name for entry in entries}:
        return  # A run's pictures are not data.
    for entry in entries:
        if entry.name.startswith((".", "~$")) or entry.name in CLUTTER:
            continue
        if entry.is_dir():
            yield from walk(folder / entry.name, above | {real})
        else:
            yield folder / entry.name


def has_media_suffix(name: str) -> bool:
    return f".{name.rpartition('.')[2].lower()}" in MODALITIES and "." in name


def modality_of(file: Path) -> str | None:
    if (modality := MODALITIES.get(file.suffix.lower())) or not file.is_file():
        return modality
    try:
        with file.open("rb") as content:
            head = content.read(12)
    except OSError:
        return None
    return next((name for name, marks in SIGNATURES.items() if any(head.startswith(m, at) for at, m in marks)), None)


def commonest(modalities: Sequence[str | None]) -> str | None:
    """Text files lie beside other data as notes and annotations, so it takes ten of them to outvote one picture."""
    counts = Counter(filter(None, modalities))
    return max(counts, key=lambda name: counts[name] / (10 if name == "text" else 1), default=None)


def media_files(files: Sequence[Path], modality: str | None = None) -> list[Path]:
    """The files of a modality, or of 'any', or by default of the commonest."""
    found = [modality_of(file) for file in files]
    wanted = modality or commonest(found)
    return [file for file, own in zip(files, found, strict=True) if own and wanted in (own, "any")]
