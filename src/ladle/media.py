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


def walk(folder: Path) -> Iterator[Path]:
    """The files below a folder, sorted. Hidden ones and runs are left out, and links are followed unless they loop."""
    return map(folder.joinpath, walk_names(folder))


def walk_names(folder: Path, prefix: str = "", above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """The same files, as `subfolder/name`."""
    if (real := folder.resolve()) in above:
        return
    names, subfolders = [], set()
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                names.append(entry.name)
                if _is_shown(entry.name) and entry.is_dir():
                    subfolders.add(entry.name)
    except OSError as error:
        raise LadleError(f"Cannot list the folder {folder}: {error.strerror}.") from error
    if above and ".lock" in names and "config.yaml" in names:
        return  # A run's pictures are not data.
    for name in sorted(filter(_is_shown, names)):
        if name in subfolders:
            yield from walk_names(folder / name, f"{prefix}{name}/", above | {real})
        else:
            yield prefix + name


def _is_shown(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in CLUTTER


def has_media_suffix(name: str) -> bool:
    return f".{name.rpartition('.')[2].lower()}" in MODALITIES and "." in name


def modality_of(file: Path) -> str | None:
    if (modality := MODALITIES.get(file.suffix.lower())) or not file.is_file():
        return modality
    try:
        with file.open("rb") as content:
            return modality_in(content.read(12), "")
    except OSError:
        return None


def modality_in(head: bytes, name: str) -> str | None:
    """Return the modality of a file that starts with these bytes, going first by its name."""
    signed = (kind for kind, marks in SIGNATURES.items() if any(head.startswith(m, at) for at, m in marks))
    return MODALITIES.get(f".{name.rpartition('.')[2].lower()}") or next(signed, None)


def commonest(modalities: Sequence[str | None]) -> str | None:
    """Text files lie beside other data as notes and annotations, so it takes ten of them to outvote one picture."""
    counts = Counter(filter(None, modalities))
    return max(counts, key=lambda name: counts[name] / (10 if name == "text" else 1), default=None)


def media_files(files: Sequence[Path], modality: str) -> list[Path]:
    """The files of a modality, or of 'any'."""
    return [file for file in files if (own := modality_of(file)) and modality in (own, "any")]
