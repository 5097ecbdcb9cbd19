"""Read the names of a mask's classes from a file such as `classes.txt`, in the forms that labelling tools write."""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from ladle.data.codecs.image.segments import COLOUR
from ladle.data.text_files import UNKNOWN, read_text
from ladle.errors import LadleError

FILE = re.compile(
    r"_?(class(es)?|labels?|obj)[_ -]?(names?|map|dict|list|colou?rs)?\.(txt|csv|names)|data(set)?\.ya?ml", re.I
)
HEADER = {"name", "class", "label", "id", "index", "value", "pixel", "r", "g", "b", "red", "green", "blue", "color"}
MOST_BYTES = 2**16

Named = tuple[str, int | None]  # A class's name, and its value in the masks if the file gives one.


def class_file(files: Sequence[Path]) -> Path | None:
    found = (file for file in files if FILE.fullmatch(file.name) and file.stat().st_size <= MOST_BYTES)
    return min(found, key=lambda file: len(file.parts), default=None)


def class_names(file: Path) -> list[Named]:
    """Each line has a name, and maybe a number or the red, green and blue of a colour."""
    text = read_text(file, MOST_BYTES, UNKNOWN)[0]
    if file.suffix.lower() in (".yaml", ".yml"):
        try:
            names = yaml.safe_load(text)["names"]
        except (yaml.YAMLError, KeyError, TypeError) as error:
            raise LadleError(f"{file} should list the classes as `names`.") from error
        return [(str(name), at) for at, name in (names.items() if isinstance(names, dict) else enumerate(names))]
    found: list[Named] = []
    for line in text.splitlines():
        words = [word for word in re.split(r"[\s,:;=\"]+", line) if word]
        numbers, name = [int(word) for word in words if word.isdecimal()], [w for w in words if not w.isdecimal()]
        is_header = not found and len(words) > 1 and set(map(str.lower, words)) <= HEADER
        if not words or line.startswith("#") or is_header or words == ["__ignore__"]:
            continue
        if len(numbers) >= 3:
            red, green, blue = numbers[-3:]
            found.append((" ".join(name), red if red == green == blue else COLOUR | red << 16 | green << 8 | blue))
        else:
            found.append((" ".join(name), numbers[0]) if len(numbers) == 1 and name else (line.strip(), None))
    if found and all(value is not None for _, value in found) and len({name for name, _ in found}) == len(found):
        return found
    return [(name if value is None else f"{name} {value}", None) for name, value in found]
