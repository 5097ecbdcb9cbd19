"""Every stored file is read through here, and comes out in the current format. No other code knows an older one.

Each step of the format has a module whose `upgrade(kind, content)` changes a file's content in place.
"""

import re
from pathlib import Path
from typing import Literal

import yaml

from ladle.files import FORMAT, Json, check_format, read_json
from ladle.migrations import to_format_2, to_format_3

Kind = Literal["config", "run", "results", "model", "checkpoint"]
STEPS = {1: to_format_2.upgrade, 2: to_format_3.upgrade}
CONFIG_HEADER = f"# format: {FORMAT}\n"


def migrated(kind: Kind, content: Json, found: int) -> Json:
    """Bring the content of a file from the format that it was `found` in to the current one."""
    for step in range(found, FORMAT):
        STEPS[step](kind, content)
        if kind == "run":
            for config in (content["requested"], content["started"], *(one["config"] for one in content["candidates"])):
                STEPS[step]("config", config)
    return content


def read(folder: Path, kind: Literal["run", "results", "model"]) -> Json:
    """Return a folder's `run.json`, `results.json` or `model.json`."""
    content = read_json(folder / f"{kind}.json")
    return migrated(kind, content, content["format"])


def read_config(run: Path) -> Json:
    """Return a run's `config.yaml`. Its first line has the format. Without that line, every step is safe to take."""
    text = (file := run / "config.yaml").read_text(encoding="utf-8")
    found = int(header[1]) if (header := re.match(r"# format: (\d+)", text)) else 1
    check_format({"format": found}, file)
    return migrated("config", yaml.safe_load(text), found)


def upgrade_folder(run: Path) -> None:
    """Add the files that a run of an older format keeps in another place. Nothing is changed or removed."""
    if read_json(run / "run.json")["format"] < 3:
        to_format_3.split_plan(run, list(read_config(run)["members"]))
