"""Read the `--key=value` arguments with which `wandb agent` starts a job."""

import ast
import contextlib
import re

OPTIONS = ("cfg", "package", "info")  # These belong to `ladle train` itself.


def as_override(word: str) -> str:
    """Return an agent's argument, whose value is written as Python prints it, as an override. Other words stay."""
    if not (found := re.fullmatch(r"--([+~]*[\w./]+)=(.*)", word, re.DOTALL)) or found[1] in OPTIONS:
        return word
    if found[2] == "None" or found[2].startswith(("[", "{")):
        from ladle.config.overrides import Override

        with contextlib.suppress(ValueError, SyntaxError):
            return str(Override(found[1], ast.literal_eval(found[2])))
    return word.removeprefix("--")
