"""Settings that belong to the whole process."""

import contextlib
import ctypes
import functools
import gc
import os
import platform
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
SMALL_NET_BYTES = 10**7


@contextlib.contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextlib.contextmanager
def starting_up() -> Iterator[None]:
    """For a command's first import of torch. What imports make lives for ever, so the collector need not see it."""
    if "torch" in sys.modules:
        yield
        return
    if platform.system() == "Darwin":  # What Apple's GPU lacks then runs on the CPU.
        os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def yielding_threads(model: Path) -> contextlib.AbstractContextManager[None]:
    """For the import of torch in a command that decodes while a net runs.

    Between operations OpenMP's threads spin, on the cores that the decoders need. This has them sleep instead,
    unless the net is large: then it does nearly all of the work, and waking them costs more than it saves.
    """
    weights = [*model.glob("weights.safetensors"), *model.glob("model/**/weights.safetensors")]
    if sum(file.stat().st_size for file in weights) > SMALL_NET_BYTES:
        return contextlib.nullcontext()
    return environment({"OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "passive")})


@functools.cache
def keep_freed_memory() -> None:
    """Left alone, glibc hands each step's activations back to the system, and the next step faults them in again.

    This yields to any setting of the allocator that the user has made.
    """
    if platform.system() == "Linux" and not any(name.startswith("MALLOC_") for name in os.environ):
        mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)  # The most that every glibc takes.
        mallopt(M_TRIM_THRESHOLD, 2**29)
