"""Bring stored rows to the training device without making the CPU wait for it."""

from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor

from ladle.data.items import Array
from ladle.data.store import DecodeOnDemand

RESIDENT_SHARE = 0.25  # Of a GPU's free memory. The rest is for the net.
UPLOAD_BYTES = 2**26


def send(values: Array | Tensor, device: torch.device) -> Tensor:
    """A copy from pageable memory would wait for all the work that the GPU has queued."""
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(values)
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def fits(array: Array, device: torch.device) -> bool:
    return device.type == "cuda" and array.nbytes < RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]


class Rows:
    """An array as a device gathers from it: from a copy of its own if that fits, and otherwise batch by batch."""

    def __init__(self, array: Array | DecodeOnDemand, device: torch.device) -> None:
        self.array, self.device = array, device
        self.resident = (
            None if isinstance(array, DecodeOnDemand) or not fits(array, device) else _uploaded(array, device)
        )
        is_slow = self.resident is None and (isinstance(array, DecodeOnDemand) or device.type == "cuda")
        self._thread = ThreadPoolExecutor(1) if is_slow else None
        self._expected: dict[bytes, Future[Array]] = {}

    def expect(self, rows: Array) -> None:
        """Start to fetch the rows of the next step, if that takes long enough to be worth a thread."""
        if self._thread is not None:
            self._expected = {rows.tobytes(): self._thread.submit(self.array.__getitem__, rows)}

    def __getitem__(self, rows: Array) -> Tensor:
        if self.resident is not None:
            return self.resident[send(rows, self.device)]
        expected = self._expected.pop(rows.tobytes(), None)
        return send(self.array[rows] if expected is None else expected.result(), self.device)


def _uploaded(array: Array, device: torch.device) -> Tensor:
    copy = torch.empty(array.shape, dtype=torch.tensor(array[:0]).dtype, device=device)
    step = max(1, UPLOAD_BYTES // array[0].nbytes)
    for start in range(0, len(array), step):
        copy[start : start + step] = torch.tensor(array[start : start + step])
    return copy
