"""What the machine has to compute with."""

import re

import torch

from ladle.errors import LadleError

ARCHITECTURE = r"(sm|compute)_(\d+)(\d)"


def best_device() -> torch.device:
    if torch.cuda.is_available():
        _require_kernels()
        torch.backends.cudnn.allow_tf32 = False  # Otherwise convolutions in float32 would have only 10 bits.
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def _require_kernels() -> None:
    """Raise if the installed torch sees the GPU and yet cannot compute on it."""
    (major, minor), builds = (
        torch.cuda.get_device_capability(),
        re.findall(ARCHITECTURE, str(torch.cuda.get_arch_list())),
    )
    # Kernels run on later cards of their own generation. Portable code, named compute, runs on all later ones.
    if not builds or any(
        (int(first), int(last)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, last in builds
    ):
        return
    wheel = "cu126" if all(int(first) >= major for _, first, _ in builds) else "cu130"
    raise LadleError(
        f"This torch has no kernels for the {torch.cuda.get_device_name()} (sm_{major}{minor}). Install the {wheel} "
        f"wheel: pip install --force-reinstall torch torchvision --index-url https://download.pytorch.org/whl/{wheel}"
        "\nTo use the CPU instead, set CUDA_VISIBLE_DEVICES to nothing."
    )


def with_index(device: str | torch.device) -> torch.device:
    """A bare `cuda` means the calling thread's GPU, and in a new thread that is the first, whatever the rank."""
    device = torch.device(device)
    return torch.device("cuda", torch.cuda.current_device()) if device == torch.device("cuda") else device


def has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than full precision."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
