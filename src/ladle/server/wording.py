"""Word what the readers say for someone who has a page or an API, and no command line."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ladle.console import captured
from ladle.errors import LadleError
from ladle.files import Json

REWORDED = {
    r"Set data\.root, or --root": "Send them together with the table",
    r"data\.(decimal|dates|encoding|sheet)( \([^)]*\)|, or --\w+,?)?": r"the option '\1'",
    r" for data\.input| data\.tidy=false undoes it\.": "",
    r"\. the option": ". The option",
}


@contextlib.contextmanager
def told(folder: Path) -> Iterator[Json]:
    """Yield a dict that ends up with the block's `warnings` and `notes`. Nothing names the uploads' folder."""

    def reworded(message: str) -> str:
        message = message.replace(f"{folder}{os.sep}", "").replace(str(folder), "the upload")
        for pattern, words in REWORDED.items():
            message = re.sub(pattern, words, message)
        return message

    said: Json = {"warnings": [], "notes": []}
    try:
        with captured() as records:
            yield said
    except LadleError as error:
        raise LadleError(reworded(str(error))) from None
    for record in records:
        said["warnings" if record.levelno >= logging.WARNING else "notes"].append(reworded(record.getMessage()))
