"""Find the file of a pretrained model, on this machine or on the Hugging Face hub."""

import logging
import re
from pathlib import Path

from ladle.errors import LadleError, Unavailable

HUB = "hf://"


def model_file(key: str, location: str) -> Path:
    """The value of a config key is a path, or `hf://OWNER/REPO/FILE`, where `REPO@REVISION` pins it."""
    if not location.startswith(HUB):
        if not (path := Path(location).expanduser()).is_file():
            raise LadleError(f"There is no file {location}. Set {key} to a file, or to hf://OWNER/REPO/FILE.")
        return path
    if not (parts := re.fullmatch(r"([^/@]+/[^/@]+)(?:@([^/]+))?/(.+)", location.removeprefix(HUB))):
        raise LadleError(f"{key} should be a file or hf://OWNER/REPO/FILE, not {location}.")
    from huggingface_hub import hf_hub_download

    repository, revision, file = parts.groups()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # The hub's client has errors of many kinds, with no common base.
        raise Unavailable(
            f"Cannot fetch {file} from https://huggingface.co/{repository} ({type(error).__name__}). "
            f"Check the connection, or get the file in another way and add {key}=FILE."
        ) from error
