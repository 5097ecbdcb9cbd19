"""Read the names of a mask's classes from a file such as `classes.txt`, in the forms that labelling tools write."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from ladle.data.codecs.image.segments import COLOUR
from ladle.data.index import MaskClass
from ladle.data.text_files import UNKNOWN, read_text

FILE = re.compile(r"(?i)_?(class(es)?|labels?|obj)[_ -]?(names?|map|dict|list|colou?rs)?\.(txt|csv|names)|.*\.ya?ml")
MOST_BYTES = 2**16


def class_names(files: Sequence[Path]) -> tuple[list[MaskClass], list[Path]]:
    """Return the classes in the topmost of some files that lists any, and that file."""
    found = (file for file in files if FILE.fullmatch(file.name) and file.stat().st_size <= MOST_BYTES)
    for file in sorted(found, key=lambda file: len(file.parts)):
        text = read_text(file, MOST_BYTES, UNKNOWN)[0]
        if classes := _of_yolo(text) if file.suffix.lower() in (".yaml", ".yml") else _of_lines(text):
            return classes, [file]
    return [], []


def _of_yolo(text: str) -> list[MaskClass]:
    with contextlib.suppress(yaml.YAMLError, KeyError, TypeError):
        names = yaml.safe_load(text)["names"]
        return [
            MaskClass(str(name)) for name in ([*map(names.get, sorted(names))] if isinstance(names, dict) else names)
        ]
    return []


def _of_lines(text: str) -> list[MaskClass]:
    """Each line has a name, and maybe a number, or the red, green and blue of a colour, or both."""
    lines = [line.strip() for line in text.splitlines() if line.strip() not in ("", "__ignore__") and line[0] != "#"]
    found = [_of_line(line) for line in lines]
    valued = found[1:] if found and not found[0].values else found  # The first may be a header.
    if len({one.name for one in valued}) == len(valued) > 1 and all(one.name and one.values for one in valued):
        return valued
    return [MaskClass(line) for line in lines]


def _of_line(line: str) -> MaskClass:
    words = [word for word in re.split(r"[\s,:;=\"]+", line) if word]
    numbers, name = [int(word) for word in words if word.isdecimal()], [word for word in words if not word.isdecimal()]
    if len(numbers) < 3:
        return MaskClass(" ".join(name), tuple(numbers[:1]))
    *number, red, green, blue = numbers[-4:]
    return MaskClass(" ".join(name), (red if red == green == blue else COLOUR | red << 16 | green << 8 | blue, *number))
