"""Write `src/ladle/augment/characters.tsv`, the facts behind Chinese typos, from the Unihan database.

python tools/characters.py /usr/share/unicode     # Debian's package unicode-data
"""

import bz2
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

OUTPUT = Path(__file__).parents[1] / "src" / "ladle" / "augment" / "characters.tsv"
HEADER = """\
# Common Chinese characters: script, toneless readings with their frequencies (kHanyuPinlu), Cangjie code (kCangjie),
# and four-corner code (kFourCornerCode). From the Unihan database {version}, copyright Unicode, Inc., under the Unicode
# licence: https://www.unicode.org/license.txt. Written by tools/characters.py.
"""


def toneless(reading):
    return re.sub("[\u0300\u0301\u0304\u030c]", "", unicodedata.normalize("NFD", reading)).replace("u\u0308", "v")


def main(folder):
    facts = defaultdict(dict)
    for name in ("Readings", "DictionaryLikeData", "Variants"):
        text = bz2.decompress((folder / f"Unihan_{name}.txt.bz2").read_bytes()).decode()
        for point, field, value in re.findall(r"^U\+(\w+)\t(\w+)\t(.*)$", text, re.MULTILINE):
            facts[int(point, 16)][field] = value
    lines = [HEADER.format(version=re.search(r"Unicode version:? ([\d.]+)", text, re.IGNORECASE)[1])]
    for point, own in sorted(facts.items()):
        if "kHanyuPinlu" not in own or point >= 0xA000:
            continue
        counts = Counter()
        for reading, count in re.findall(r"(\S+)\((\d+)\)", own["kHanyuPinlu"]):
            counts[toneless(reading)] += int(count)
        itself = f"U+{point:04X}"
        is_traditional, is_simplified = (
            itself not in own.get(f"k{s}Variant", itself) for s in ("Simplified", "Traditional")
        )
        script = "traditional" if is_traditional else "simplified" if is_simplified else "both"
        readings = " ".join(f"{reading}:{count}" for reading, count in counts.items())
        lines.append(
            f"{chr(point)}\t{script}\t{readings}\t{own.get('kCangjie', '')}\t{own.get('kFourCornerCode', '')[:4]}\n"
        )
    OUTPUT.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
