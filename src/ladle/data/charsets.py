"""Read a text file in whichever encoding it was saved."""

import codecs
import contextlib
import re
from pathlib import Path

from ladle.data.items import BadItem


def read_text(path: Path, most_bytes: int) -> tuple[str, str]:
    """The text, and its encoding if that had to be guessed."""
    try:
        if (size := path.stat().st_size) > most_bytes:
            raise BadItem(f"it has {size:,} bytes, and the limit is {most_bytes:,}")
        content = path.read_bytes()
    except OSError as error:
        raise BadItem(str(error.strerror)) from error
    for encoding, guess in _candidates(content):
        with contextlib.suppress(UnicodeError):
            text = content.decode(encoding).removeprefix("\ufeff")
            if "\0" not in text and (not guess or PLAUSIBLE[guess](text)):
                return text, guess
    raise BadItem("it is not text in UTF-8, UTF-16, GB18030 or Windows-1252")


def _candidates(content: bytes) -> list[tuple[str, str]]:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return [("utf-16", "")]
    even, odd = content[:400:2].count(0), content[1:400:2].count(0)
    if abs(even - odd) > 2:  # The high bytes of commas and line ends.
        return [("utf-16-le" if odd > even else "utf-16-be", "")]
    return [("utf-8", ""), ("gb18030", "GB18030"), ("cp1252", "Windows-1252")]


def _is_chinese(text: str) -> bool:
    """`Müller` in Windows-1252 is also valid GB18030, but gives rare characters, wedged between Latin letters."""
    non_latin = re.sub(r"[\x00-\u024f]+", "", text[:1_000_000])
    common = len(non_latin.encode("gb2312", "ignore")) // 2
    wedged = len(re.findall(r"[a-z][^\x00-\x7f][a-z]", text[:1_000_000]))
    return common >= 0.8 * len(non_latin) and wedged <= len(non_latin) / 2


def _is_western(text: str) -> bool:
    """Other scripts decode as Windows-1252 too, into long runs of accented letters."""
    return not re.search(r"[^\x00-\x7f]{5}", text[:1_000_000])


PLAUSIBLE = {"GB18030": _is_chinese, "Windows-1252": _is_western}
