"""List the packages that a bundle needs."""

from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version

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
OPTIONAL = {"tables": TABLES, "HEIC photos": "pillow-heif", "URLs": "aiohttp-retry fsspec[http]"}


def requirements(model: Predictor) -> str:
    """Return a `requirements.txt` with the versions that the export is checked with.

    Without Ladle's other packages to hold them back, newer ones could decode otherwise, or not at all.
    """
    source = model.codec.source
    lists = [ALWAYS, *(BY_CODEC.get(kind, "") for kind in _kinds(source)), *(BY_VERB.get(v, "") for v in model.verbs)]
    has_tables = isinstance(model.card.data.input, list)  # It was trained on a table that names files.
    needed = {*" ".join(lists).split(), *(TABLES.split() if has_tables else ())}
    lines = [*map(_pinned, sorted(needed))]
    for use, names in OPTIONAL.items():
        if more := [name for name in names.split() if name not in needed]:
            lines += [f"\n# To read {use}, add:", *(f"# {name}" for name in more)]
    return "\n".join(lines) + "\n"


def _pinned(name: str) -> str:
    try:
        return f"{name}=={version(name)}"
    except PackageNotFoundError:  # A variant, such as opencv-python, stands in for it here.
        return name


def _kinds(codec: Codec) -> Iterator[str]:
    for one in (codec, *codec.inputs.values()):
        yield from (one.modality, one.variant)
