"""From bytes to text: by `data.encoding`, or else as chardet guesses."""

import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import NamedTuple

from ladle.data.items import BadItem

SAMPLE = 200_000
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
HOW_TO_SET = "data.encoding (for the other verbs, --encoding), such as cp1252, cp1251, gbk or shift_jis"
NOT_TEXT = f"it is not text, or else its encoding has to be given as {HOW_TO_SET}"


class Encoding(NamedTuple):
    given: str | None = None
    of_training: str | None = None  # Other data is likely to have it too, unless that is Unicode.


UNKNOWN = Encoding()


class Read(NamedTuple):
    text: str
    guessed: str | None = None  # The encoding, where it is a guess.
    warning: str = ""  # The words in which to say so.
    utf8: bytes = b""  # The content, if it is just the text in UTF-8.


def read_text(path: Path, most_bytes: int, encoding: Encoding = UNKNOWN) -> Read:
    try:
        if (size := path.stat().st_size) > most_bytes:
            raise BadItem(f"it has {size:,} bytes, and the limit is {most_bytes:,}")
        return decode(path.read_bytes(), encoding)
    except OSError as error:
        raise BadItem(str(error.strerror)) from error


def decode(content: bytes, encoding: Encoding) -> Read:
    import chardet

    among = [encoding.of_training, *UNICODE] if encoding.of_training else None
    era = chardet.EncodingEra.ALL if among else chardet.EncodingEra.MODERN_WEB
    most = SAMPLE if content.isascii() else len(content) + 1  # One odd byte at the very end may decide.
    name = (
        encoding.given or chardet.detect(content, encoding_era=era, max_bytes=most, include_encodings=among)["encoding"]
    )
    if name is None:
        raise BadItem(NOT_TEXT)
    try:
        text = content.decode(name).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadItem(f"line {line:,} is not valid {name}. Mend it, or set {HOW_TO_SET}") from error
    if "\0" in text:
        raise BadItem(NOT_TEXT)
    is_guess = not encoding.given and name.lower() not in UNICODE
    if is_guess:
        return Read(text, name, _about_guess(content, text, name))
    return Read(text, utf8=content if name in ("ascii", "utf-8") and not content.startswith(BOM_UTF8) else b"")


def _about_guess(content: bytes, text: str, name: str) -> str:
    before_first_error = content.decode(errors="replace").partition("\ufffd")[0]
    line = before_first_error.count("\n") + 1
    word = re.search(r"\w{0,12}[^\x00-\x7f][^\s,;|/]{0,12}|$", text)
    assert word is not None
    return (
        f"is not UTF-8, as line {line:,} shows. It is read as {name}, which gives words such as '{word[0]}'. "
        f"If that is wrong, set {HOW_TO_SET}."
    )
