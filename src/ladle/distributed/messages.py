"""Send Python objects from one rank to another, over gloo."""

import contextlib
import io
import pickle
import pkgutil
import sys
from datetime import timedelta
from pathlib import Path
from typing import cast

import cloudpickle
import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray
from torch import nn
from torch.nn.utils import parametrize

from ladle import code_files
from ladle.distributed.copies import mapped
from ladle.files import cache_dir, digest

# A wait ends as soon as the other process does, so it can be long. It is on the CPU, and no concern of NCCL.
PATIENCE = timedelta(days=7)


class Pickler(cloudpickle.Pickler):
    """What is on this rank's GPU arrives on the other's. An array that is a file goes by its name."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, torch.device) and value.type == "cuda":
            return _own_gpu, ()
        if isinstance(value, torch.Tensor) and value.is_cuda:
            return _on_own_gpu, (value.detach().cpu(), isinstance(value, nn.Parameter), value.requires_grad)
        if isinstance(value, np.ndarray) and (file := _file_of(value)):
            status = file.stat()
            key = (
                file.parent.name
                if file.is_relative_to(cache_dir("stores").absolute())
                else digest(f"{file} {status.st_mtime_ns}")
            )
            return mapped, (file, key, value.shape, value.dtype, value.strides)
        if isinstance(value, nn.Module) and parametrize.is_parametrized(value):  # Its own method refuses.
            return object.__new__, (type(value),), vars(value)
        if isinstance(value, nn.Module) and any(one.__name__ == "PreTrainedModel" for one in type(value).__mro__):
            return _transformer, (type(value), value.config), vars(value)
        if (home := type(value).__module__).startswith("transformers.utils"):  # Its hooks share one such object.
            for name in (name for name, one in vars(sys.modules[home]).items() if one is value):
                return pkgutil.resolve_name, (f"{home}:{name}",)
        return super().reducer_override(value)


def _file_of(array: NDArray[np.generic]) -> Path | None:
    """Return the `.npy` file that an array shows all of, in whatever shape."""
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    is_all = isinstance(whole, np.memmap) and whole.mode == "r" and whole.nbytes == array.nbytes > 0
    starts_alike = whole.ctypes.data == array.ctypes.data
    return (
        Path(name)
        if is_all and starts_alike and (name := str(cast(np.memmap, whole).filename)).endswith(".npy")
        else None
    )


def _transformer(kind: type[nn.Module], config: object) -> nn.Module:
    """transformers gives a model's hidden states only in a process that has run the constructor of its class."""
    with torch.device("meta"), contextlib.suppress(TypeError):
        kind(config)
    return object.__new__(kind)


def _own_gpu() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device())


def _on_own_gpu(values: torch.Tensor, is_weight: bool, learns: bool) -> torch.Tensor:
    return nn.Parameter(values.to(_own_gpu()), learns) if is_weight else values.to(_own_gpu())


def dumps(value: object) -> bytearray:
    for module in code_files.modules():  # No other process could import these by their names.
        cloudpickle.register_pickle_by_value(module)
    Pickler(content := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return bytearray(content.getbuffer())


def send(group: dist.ProcessGroup, rank: int, content: bytearray) -> None:
    for part in (torch.tensor([len(content)]), torch.frombuffer(content, dtype=torch.uint8)):
        group.send([part], rank, 0).wait(PATIENCE)


def receive(group: dist.ProcessGroup, rank: int) -> bytearray:
    group.recv([size := torch.zeros(1, dtype=torch.int64)], rank, 0).wait(PATIENCE)
    content = bytearray(int(size))
    group.recv([torch.frombuffer(content, dtype=torch.uint8)], rank, 0).wait(PATIENCE)
    return content
