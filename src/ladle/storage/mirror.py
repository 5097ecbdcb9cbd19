"""A run whose folder is a URL works in a local copy, from which a thread uploads whatever changes."""

import contextlib
import os
import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from ladle.console import aliases, log, nearby
from ladle.errors import LadleError, RunFailed
from ladle.files import digest, is_url
from ladle.storage import cache, remote

EVERY_SECONDS = 5.0
MARKS = "run.json", "results.json", "checkpoints/last.ckpt"  # Each says that what was written before it is whole.
FOR_TRAINING = "checkpoints", "borrowed", "members", "media", "wandb", "tensorboard"


class Mirror:
    def __init__(self, url: str, folder: Path) -> None:
        self.url, self.folder = url, folder
        self.system, self.path = remote.file_system(url)
        with remote.reaching(url, "write to"):  # Better now than after the training.
            self.system.pipe_file(probe := f"{self.path}/.writable", b"")
            self.system.rm_file(probe)
        self.behind = folder.parent / "behind"  # It is there while the bucket lacks more than the last few seconds.
        if self.behind.exists() and folder.exists():
            log.warning(f"An earlier job could not upload all of its work. Its folder is kept as {self.rescued()}.")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        remote.download(remote.files_below(url), f"{url}/", folder)
        self.sent = self._stamps()

    def rescued(self) -> str:
        kept = shutil.copytree(self.folder, Path("runs", "unsent", time.strftime("%Y-%m-%d_%H-%M-%S")))
        self.behind.unlink()
        return nearby(kept)

    def _stamps(self) -> dict[str, tuple[int, int]]:
        """Return each file's time and size. Hidden files are locks, or are still being written."""
        stamps = {}
        for top, folders, files in os.walk(self.folder):
            folders[:] = [name for name in folders if not name.startswith(".") and name != "wandb"]
            for file in (Path(top, name) for name in files if not name.startswith(".")):
                with contextlib.suppress(FileNotFoundError):
                    stamps[file.relative_to(self.folder).as_posix()] = (
                        (status := file.stat()).st_mtime_ns,
                        status.st_size,
                    )
        return stamps

    def upload(self) -> None:
        """Send the files in the order in which they were written, so that one which marks an end comes last."""
        now = self._stamps()
        with remote.reaching(self.url, "write to"):
            for name in sorted(now.keys() | self.sent.keys(), key=lambda name: (now.get(name, (0, 0)), name in MARKS)):
                content = None
                with contextlib.suppress(FileNotFoundError):  # It may be gone already, there or here.
                    if name not in now:
                        self.system.rm_file(f"{self.path}/{name}")
                    elif now[name] != self.sent.get(name):
                        content = (self.folder / name).read_bytes()
                if content is not None:
                    self.system.pipe_file(f"{self.path}/{name}", content)
        self.sent = now
        self.behind.unlink(missing_ok=True)

    def keep_uploading(self, has_ended: threading.Event) -> None:
        while not has_ended.wait(EVERY_SECONDS):
            try:
                self.upload()
            except LadleError as error:
                self.behind.touch()
                log.warning(f"{error} Trying again in a minute.")
                has_ended.wait(60)


@contextlib.contextmanager
def mirrored(url: str) -> Iterator[Path]:
    """Yield a local copy of a folder in a bucket. Messages call it by its URL."""
    url = url.rstrip("/")
    with cache.entry("unpacked", digest(f"run {url}")) as entry:
        entry.resize(0)
        entry.hold(cache)
        mirror, has_ended = Mirror(url, entry.folder.absolute() / url.rpartition("/")[2]), threading.Event()
        aliases[str(mirror.folder)] = url
        (thread := threading.Thread(target=mirror.keep_uploading, args=[has_ended], daemon=True)).start()
        try:
            yield mirror.folder
        finally:
            has_ended.set()
            thread.join()
            mirror.behind.touch()
            try:
                mirror.upload()
            except LadleError as error:
                raise RunFailed(f"{error} The run's folder is kept as {mirror.rescued()}.") from None
            entry.resize(sum(size for _, size in mirror.sent.values()))


def on_disk(path: str) -> Path:
    """Return a local path as it is, and for the URL of a run or a model a copy of what using the model needs."""
    if not is_url(path):
        return Path(path).expanduser()
    files, top = remote.files_at(path), path.rstrip("/") + "/"
    needed = [file for file in files if file.url.removeprefix(top).partition("/")[0] not in FOR_TRAINING]
    folder = remote.local_copy(needed).resolve()
    aliases[str(folder)] = path
    return folder / files[0].name if len(files) == 1 else folder
