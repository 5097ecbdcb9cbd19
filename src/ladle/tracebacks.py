"""Show a mistake in the user's code by their own frames, without those of Ladle."""

import sysconfig
import traceback
from pathlib import Path

LADLE = Path(__file__).parent
LIBRARIES = ("site-packages", "dist-packages")


def users_traceback(error: BaseException) -> str:
    """Return the traceback from the user's first frame on, or nothing if the error did not pass through their code."""
    found = traceback.TracebackException.from_exception(error)
    first = next((at for at, frame in enumerate(found.stack) if _is_users(frame.filename)), None)
    if first is None and not (isinstance(error, SyntaxError) and _is_users(error.filename or "<>")):
        return ""
    frames = [] if first is None else found.stack[first:]
    # Where the user has called Ladle and it has failed, its last frame says why.
    kept = [one for one in frames if one is frames[-1] or not Path(one.filename).is_relative_to(LADLE)]
    found.stack = traceback.StackSummary.from_list(kept)
    return "".join(found.format()).rstrip()


def _is_users(name: str) -> bool:
    file = Path(name)
    is_installed = any(part in LIBRARIES for part in file.parts) or file.is_relative_to(sysconfig.get_path("stdlib"))
    return file.is_absolute() and not is_installed and not file.is_relative_to(LADLE)
