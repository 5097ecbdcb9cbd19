"""Write checkpoints whole, and find one that is."""

import contextlib
import copy
import io
import pickle
import zipfile
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves

from ladle import migrations
from ladle.console import log
from ladle.errors import LadleError
from ladle.files import Json, check_format, writing
from ladle.interval import Interval

Checkpoint = Json

AUTO = "auto"
AUTO_INTERVAL = Interval(50 / 60, "minute")  # With the step or the validation under way, that risks about a minute.


class Damaged(LadleError):
    pass


def copied(checkpoint: Checkpoint) -> Checkpoint:
    """Return a copy on the CPU, which further training does not change."""
    tensors = [leaf for leaf in tree_leaves(checkpoint) if isinstance(leaf, torch.Tensor)]
    return copy.deepcopy(checkpoint, {id(tensor): tensor.detach().to("cpu", copy=True) for tensor in tensors})


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    content = io.BytesIO()  # Straight to a file, torch turns a full disk into an error that does not say so.
    torch.save(checkpoint, content)
    with writing(path) as file:
        file.write(content.getbuffer())


def read_checkpoint(path: Path, trusted: bool = False) -> Checkpoint:
    """Read a checkpoint. Only a `trusted` one may hold objects, which could run any code."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch writes checksums, but does not look at them.
                raise zipfile.BadZipFile
        checkpoint = torch.load(path, map_location="cpu", weights_only=not trusted)
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, pickle.UnpicklingError) as error:
        raise Damaged(f"{path} is {'damaged' if path.exists() else 'missing'}.") from error
    check_format(checkpoint, path)
    return migrations.migrated("checkpoint", checkpoint, checkpoint["format"])


def numbered(folder: Path) -> list[Path]:
    """Return the checkpoints that are named after their steps, the oldest first."""
    return sorted(folder.glob("step-[0-9]*.ckpt"), key=step_of)


def step_of(path: Path) -> int:
    return int(path.stem.split("-")[1])


def latest(run: Path, trusted: bool = False) -> tuple[Path | None, int]:
    """Return the checkpoint to resume from, and its step. If the last is damaged, it is the newest sound one."""
    folder = run / "checkpoints"

    def step_in(path: Path) -> int:
        checkpoint = read_checkpoint(path, trusted)
        return checkpoint["step" if "step" in checkpoint else "global_step"]  # A user's module has both.

    try:
        return folder / "last.ckpt", step_in(folder / "last.ckpt")
    except Damaged as error:
        damage = error
    sound: list[tuple[Path | None, int]] = [(None, 0)]
    for candidates in (reversed(numbered(folder)), [folder / "best.ckpt"]):
        for candidate in candidates:
            with contextlib.suppress(Damaged):
                sound.append((candidate, step_in(candidate)))
                break
    path, step = max(sound, key=lambda found: found[1])
    if path is not None or (folder / "last.ckpt").exists():
        log.warning(f"{damage} Falling back to {f'{path.name}, at step {step:,}' if path else 'the beginning'}.")
    return path, step


def how_often(every: str, keep: object) -> str:
    """Return `callbacks.checkpoint.every`. Whoever keeps all checkpoints wants them at steps that they know."""
    return "1 epoch" if every == AUTO and keep == "all" else every
