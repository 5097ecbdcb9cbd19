"""The cache's entries: each is built once under a lock, and the least recently used go when room is needed."""

import contextlib
import os
import shutil
import uuid
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ladle.console import log
from ladle.errors import LadleError
from ladle.files import cache_dir, clear_partial, staged, unusable_cache

KINDS = ("stores", "unpacked", "galleries")
CAP_GB = 50
PATIENCE_SECONDS = 10
SPARE_BYTES = 200 * 10**6  # Left free on the disk, for checkpoints.


@dataclass(frozen=True)
class Entry:
    """A folder. Its file `size` says how large it is, and by its time when it was last used."""

    folder: Path

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def lock(self) -> FileLock:
        return FileLock(self.folder.with_suffix(".lock"))

    def exists(self) -> bool:
        return (self.folder / "size").is_file()

    @property
    def size(self) -> int:
        with contextlib.suppress(OSError, ValueError):
            return int((self.folder / "size").read_text())
        return 0

    def resize(self, size: int) -> None:
        """Say how large it is, or may become, if it is filled file by file."""
        self.folder.mkdir(exist_ok=True)
        (self.folder / "size").write_text(str(size))

    @contextlib.contextmanager
    def building(self) -> Iterator[Path]:
        with staged(self.folder) as draft:
            draft.mkdir()
            yield draft
            size = sum(Path(top, name).stat().st_size for top, _, names in os.walk(draft) for name in names)
            (draft / "size").write_text(str(size))

    def hold(self, user: object) -> None:
        """Keep it from being evicted for as long as `user` lives, in a way that dies with the process."""
        lease = FileLock(self.folder.with_suffix(f".{uuid.uuid4().hex[:12]}.use"), thread_local=False)
        lease.acquire()
        weakref.finalize(user, _drop, lease)

    def is_held(self) -> bool:
        for file in self.folder.parent.glob(f"{self.folder.name}.*.use"):
            try:
                (lease := FileLock(file)).acquire(blocking=False)
            except Timeout:
                return True
            _drop(lease)
        return False


def _drop(lease: FileLock) -> None:
    lease.release()
    with contextlib.suppress(OSError):
        Path(lease.lock_file).unlink()


@contextlib.contextmanager
def entry(kind: str, key: str) -> Iterator[Entry]:
    """Whoever wants the same entry waits until the block ends."""
    found = Entry(cache_dir(kind) / key)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(_acquired(found.lock))
            clear_partial(found.folder.parent, key)
            if found.exists():
                os.utime(found.folder / "size")
        except OSError as error:
            raise unusable_cache(found.folder, error.strerror) from error
        yield found


def reserved(key: str, size: int, user: object, purpose: str = "") -> Path | None:
    """Return a folder that may be filled file by file up to a size while `user` lives, or None if there is no room.

    One that is needed for some `purpose` may exceed the cap, and is refused if the disk has no room.
    """
    with entry("stores", key) as found:
        found.hold(user)
        if size > found.size or not found.exists():
            if purpose:
                require_room(size - found.size, purpose)
            elif not make_room(size - found.size):
                return None
            found.resize(size)
        return found.folder


def _acquired(lock: FileLock) -> contextlib.AbstractContextManager[object]:
    try:
        return lock.acquire(timeout=PATIENCE_SECONDS)
    except Timeout:
        log.warning(f"Waiting for another job that is filling the cache. If there is none, delete {lock.lock_file}.")
        return lock.acquire()


def cap() -> float:
    text = os.environ.get("LADLE_CACHE_GB", CAP_GB)
    with contextlib.suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 10**9
    raise LadleError(f"LADLE_CACHE_GB should be a number of gigabytes, not {text!r}.")


def free_bytes() -> int:
    return shutil.disk_usage(cache_dir()).free - SPARE_BYTES


def make_room(size: int, past_cap: bool = False) -> bool:
    """Evict until there is room under the cap and on the disk. Nothing goes if that cannot be reached.

    With `past_cap` the cap may be exceeded, for entries that a run cannot do without.
    """
    used, idle = _survey()
    over_cap, over_disk, spare = used + size - cap(), size - free_bytes(), sum(own for _, own in idle)
    if over_disk > spare or (over_cap > spare and not past_cap):
        return False
    lacking = max(over_cap, over_disk)
    for victim, own in idle:
        with contextlib.suppress(Timeout, OSError), victim.lock.acquire(blocking=False):
            if lacking > 0 and not victim.is_held():
                (victim.folder / "size").unlink()  # First, so that half of an entry is never taken for a whole one.
                shutil.rmtree(victim.folder, ignore_errors=True)
                lacking -= own
    return True


def require_room(size: int, purpose: str) -> None:
    if not make_room(size, past_cap=True):
        raise LadleError(
            f"{purpose} takes {amount(size)}, and {cache_dir()} has {amount(max(0, free_bytes()))} to spare. "
            "Free some space, or set LADLE_CACHE to a folder on a larger disk."
        )


def _survey() -> tuple[int, list[tuple[Entry, int]]]:
    """The bytes in use, and the entries that could go, oldest first. On the way it clears what killed builds left."""
    used, idle = 0, []
    for folder in map(cache_dir, KINDS):
        for key in {path.name.partition(".")[0] for path in folder.iterdir()} - {""}:
            found = Entry(folder / key)
            used += (size := found.size)
            with contextlib.suppress(Timeout, OSError), found.lock.acquire(blocking=False):
                clear_partial(folder, key)
                if not found.exists():
                    shutil.rmtree(found.folder, ignore_errors=True)
                elif not found.is_held():
                    idle.append(((found.folder / "size").stat().st_mtime_ns, found, size))
    return used, [(found, size) for _, found, size in sorted(idle, key=lambda one: one[0])]


def amount(size: float) -> str:
    unit, name = next((one for one in ((1e9, "GB"), (1e6, "MB")) if size >= one[0]), (1e3, "kB"))
    return f"{size / unit:,.1f} {name}"
