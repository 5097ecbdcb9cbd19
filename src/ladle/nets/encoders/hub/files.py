"""A model in transformers' format: fetch its folder, and build it from that or from its config. No code of its runs."""

import contextlib
import fnmatch
import json
import logging
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from ladle.errors import LadleError, Unavailable, first_line
from ladle.files import Json, staged

if TYPE_CHECKING:
    from transformers import PreTrainedModel

TOKENIZERS = ("tokenizer*.json", "*_tokens*.json", "vocab.*", "merges.txt", "*.model")
# What describes a model and its preprocessing. A repository's other files are about its training, or other formats.
DESCRIPTIONS = (
    "config.json",
    "*processor_config.json",
    "*.index.json",
    *("modules.json", "config_sentence_transformers.json", "*_Pooling/config.json", "*_Dense/config.json"),
    "README.md",
    *TOKENIZERS,
)
# A model's weights are those of the first kind that is there. Files such as model.fp32.safetensors are variants.
WEIGHTS = (("model.safetensors", "model-*.safetensors"), ("pytorch_model.bin", "pytorch_model-*.bin"))
# By these keys, a config would have transformers fetch or run something.
UNSAFE_KEYS = ("auto_map", "_name_or_path", "_implementation", "quantization_config", "use_pretrained_backbone")


def fetch(name: str) -> Path:
    """A folder as it is, or a repository's folder in Hugging Face's cache."""
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import disable_progress_bars

    if not (folder := Path(name).expanduser()).is_dir():
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        try:
            with disable_progress_bars():
                folder = _download(name)
        except HFValidationError as error:
            raise LadleError(f"{name} is neither a folder nor a repository's name.") from error
        except Exception as error:  # The hub's client has errors of many kinds, with no common base.
            raise Unavailable(
                f"Cannot fetch {name} ({type(error).__name__}). Check its name and the connection to huggingface.co, "
                "or give a folder that holds it."
            ) from error
    if not (folder / "config.json").is_file() or not _weights(_files_in(folder)):
        raise LadleError(f"{name} is no model of transformers: it needs a config.json and a model.safetensors.")
    return folder


def _download(name: str) -> Path:
    """File by file, since `snapshot_download` lists a repository in a way that not every mirror of the hub offers."""
    from huggingface_hub import hf_hub_download, model_info

    folder = Path(hf_hub_download(name, "config.json")).parent  # With no connection, this comes from the cache.
    try:
        files = [file.rfilename for file in model_info(name).siblings or ()]
    except Exception:
        if _weights(_files_in(folder)):
            return folder
        raise
    for file in _needed(files):
        hf_hub_download(name, file, revision=folder.name)
    return folder


def _matching(files: Sequence[str], patterns: Iterable[str]) -> list[str]:
    return [file for own in patterns for file in fnmatch.filter(files, own) if file.count("/") == own.count("/")]


def _weights(files: Sequence[str], below: str = "") -> list[str]:
    return next(filter(None, (_matching(files, (below + own for own in kind)) for kind in WEIGHTS)), [])


def _needed(files: Sequence[str]) -> set[str]:
    return {*_weights(files), *_weights(files, "*_Dense/"), *_matching(files, DESCRIPTIONS)}


def _files_in(folder: Path) -> list[str]:
    return [file.relative_to(folder).as_posix() for pattern in ("*", "*/*") for file in folder.glob(pattern)]


def copy(folder: Path, to: Path) -> None:
    with staged(to) as draft:
        for file in _needed(_files_in(folder)):
            (draft / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / file, draft / file)


@contextlib.contextmanager
def reading(what: str) -> Iterator[None]:
    """Keep transformers quiet, and turn its errors into Ladle's."""
    from transformers.utils import logging as their

    level, has_bars = their.get_verbosity(), their.is_progress_bar_enabled()
    their.set_verbosity_error()
    their.disable_progress_bar()
    try:
        yield
    except LadleError:
        raise
    except Exception as error:  # Each model and each format refuses in its own way.
        why = first_line(error)
        raise Unavailable(f"Cannot load {what}: {why}") from error
    finally:
        their.set_verbosity(level)
        if has_bars:
            their.enable_progress_bar()


def read_config(folder: Path, name: str) -> Json:
    with reading(f"the config of {name}"):
        return _safe(json.loads((folder / "config.json").read_bytes()))


def read_json(file: Path) -> Json:
    """Return what a model's file says, or nothing if it has no such file."""
    with reading(str(file)):
        return json.loads(file.read_bytes()) if file.is_file() else {}


def licence(folder: Path) -> str | None:
    """Return the licence that the model's card states."""
    card = folder / "README.md"
    found = card.is_file() and re.search(r"^license: *(\S.*)", card.read_text("utf-8", "replace"), re.MULTILINE)
    return found[1].strip() if found else None


def _safe(config: Json) -> Json:
    kept = {key: value for key, value in config.items() if not any(word in key for word in UNSAFE_KEYS)}
    return {key: _safe(value) if isinstance(value, dict) else value for key, value in kept.items()}


def build(config: Json, name: str, folder: Path | None) -> tuple["PreTrainedModel", set[torch.Tensor]]:
    """The model with the weights in a folder, and those that the folder lacks. Without one, its weights are unset."""
    from transformers import CONFIG_MAPPING, AutoModel
    from transformers.initialization import no_init_weights

    if config.get("model_type") not in CONFIG_MAPPING:
        raise LadleError(
            f"transformers does not know the architecture of {name}, and Ladle never runs a repository's code. "
            "A newer transformers may. A timm model goes with net=timm."
        )
    with reading(name):
        settings = CONFIG_MAPPING[config["model_type"]].from_dict(_safe(config))
        if folder is None:
            with no_init_weights():
                return AutoModel.from_config(settings, dtype=torch.float32, trust_remote_code=False), set()
        model, report = AutoModel.from_pretrained(
            folder, config=settings, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    return model, {weight for key, weight in model.named_parameters() if key in report["missing_keys"]}
