"""Seed random draws from their place in the run, so that there is no random state to save."""

import random

import numpy as np
import torch


def reseed(device: torch.device, *place: int) -> int:
    """Seed torch's generators for the CPU and for one device from a place such as (seed, step, micro-batch, rank)."""
    seed = int(np.random.SeedSequence([len(place), *place]).generate_state(1)[0])
    # `torch.manual_seed` visits every kind of device, which is too slow for each step.
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)
    return seed


def reseed_all(device: torch.device, *place: int) -> int:
    """Seed NumPy's and Python's generators too, from which the user's code may draw, and return the seed."""
    random.seed(seed := reseed(device, *place))
    np.random.seed(seed)
    return seed
