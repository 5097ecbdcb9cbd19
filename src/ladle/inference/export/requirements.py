"""List the packages that a bundle needs."""

import re
from collections.abc import Iterator
from importlib.metadata import requires

from ladle.data import Codec
from ladle.runtime.predictor import Predictor

ALWAYS = "annotated-types filelock numpy onnxruntime pillow platformdirs pyyaml rich"
TABLES = "chardet openpyxl pint pyarrow python-calamine python-dateutil pytimeparse2"
BY_CODEC = {  # By a codec's modality or variant.
    "sound": "scipy soundfile",
    "extractor": "transformers",
    "tokens": "tokenizers",
    "faces": "opencv-python-headless pydantic",
    "text": TABLES,
    "vector": TABLES,
}
BY_VERB = {"verify": "pydantic", "sample": "pydantic"}  # It checks their options.
OPTIONAL = {"tables": TABLES, "HEIC photos": "pillow-heif", "URLs": "aiohttp-retry fsspec"}


def requirements(model: Predictor) -> str:
    """Return a `requirements.txt` with Ladle's own bounds. What only other kinds of input need is in comments."""
    specifiers = (line.partition(";")[0] for line in requires("ladle") or ())
    bounds = {re.split(r"[^\w-]", one)[0]: one for one in sorted(specifiers, key=len)}
    source = model.codec.source
    lists = [ALWAYS, *(BY_CODEC.get(kind, "") for kind in _kinds(source)), *(BY_VERB.get(v, "") for v in model.verbs)]
    has_tables = isinstance(model.card.data.input, list)  # It was trained on a table that names files.
    needed = {*" ".join(lists).split(), *(TABLES.split() if has_tables else ())}
    lines = [bounds[name] for name in sorted(needed)]
    for use, names in OPTIONAL.items():
        if more := [name for name in names.split() if name not in needed]:
            lines += [f"\n# To read {use}, add:", *(f"# {bounds[name]}" for name in more)]
    return "\n".join(lines) + "\n"


def _kinds(codec: Codec) -> Iterator[str]:
    for one in (codec, *codec.inputs.values()):
        yield from (one.modality, one.variant)
