"""Send Python objects from one rank to another, over gloo."""

import io
import pickle
from datetime import timedelta
from pathlib import Path

import cloudpickle
import numpy as np
import torch
import torch.distributed as dist

from ladle import code_files
from ladle.distributed.copies import mapped
from ladle.files import cache_dir

# A wait ends as soon as the other process does, so it can be long. It is on the CPU, and no concern of NCCL.
PATIENCE = timedelta(days=7)


class Pickler(cloudpickle.Pickler):
    """What is on this rank's GPU arrives on the other's. An array in the cache goes by its name."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, torch.device) and value.type == "cuda":
            return _own_gpu, ()
        if isinstance(value, torch.Tensor) and value.is_cuda:
            return _on_own_gpu, (value.detach().cpu(), isinstance(value, torch.nn.Parameter), value.requires_grad)
        if isinstance(value, np.ndarray) and isinstance(whole := value.base, np.memmap):
            file = Path(str(whole.filename))
            if value.__array_interface__ == whole.__array_interface__ and file.parents[1].samefile(cache_dir("stores")):
                return mapped, (file.parent.name, file.name)
        return super().reducer_override(value)


def _own_gpu() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device())


def _on_own_gpu(values: torch.Tensor, is_weight: bool, learns: bool) -> torch.Tensor:
    return torch.nn.Parameter(values.to(_own_gpu()), learns) if is_weight else values.to(_own_gpu())


def dumps(value: object) -> bytes:
    for module in code_files.modules():  # No other process could import these by their names.
        cloudpickle.register_pickle_by_value(module)
    Pickler(content := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return content.getvalue()


def send(group: dist.ProcessGroup, rank: int, content: bytes) -> None:
    for part in (torch.tensor([len(content)]), torch.frombuffer(bytearray(content), dtype=torch.uint8)):
        group.send([part], rank, 0).wait(PATIENCE)


def receive(group: dist.ProcessGroup, rank: int) -> bytearray:
    group.recv([size := torch.zeros(1, dtype=torch.int64)], rank, 0).wait(PATIENCE)
    content = bytearray(int(size))
    group.recv([torch.frombuffer(content, dtype=torch.uint8)], rank, 0).wait(PATIENCE)
    return content
