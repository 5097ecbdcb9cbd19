"""What the machine has to compute with."""

import torch


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def with_index(device: str | torch.device) -> torch.device:
    """A bare `cuda` means the calling thread's GPU, and in a new thread that is the first, whatever the rank."""
    device = torch.device(device)
    return torch.device("cuda", torch.cuda.current_device()) if device == torch.device("cuda") else device


def has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than full precision."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
