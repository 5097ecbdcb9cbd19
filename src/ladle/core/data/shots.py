"""Find the images that show the same part again, under another light or exposure.

If one shot is trained on and another is scored, the score says little about a part that is new.
"""

import numpy as np
import torch
import torch.nn.functional as F

from ladle.data import Array
from ladle.data.splits.copies import components
from ladle.tensors import Dataset

SIDE = 24
BLUR = 2  # What varies more slowly than this many pixels of a thumbnail is lighting.
MOST_SHOTS = 12  # A part has fewer, so the neighbour of this rank shows another part.
CLOSER = 0.25  # Two shots of a part are closer than that neighbour by this share of its distance.
BLOCK = 4000  # Only images within so many of each other in the data are compared.
LEAST_PARTS = 5


def repeat_shots(data: Dataset) -> Array:
    """Return a number for each item, which the shots of one part share."""
    links, apart = [np.zeros((2, 0), int)], np.arange(len(data.index))
    if data.codec.plain.layout != "planes":
        return apart
    for rows in np.array_split(apart, len(apart) // BLOCK + 1):
        patterns = _patterns(data.plain, rows)
        distances, nearest = (1 - patterns @ patterns.T).topk(min(MOST_SHOTS, len(rows) // 2) + 1, largest=False)
        usual = distances[:, -1]
        own, rank = (distances < (1 - CLOSER) * usual[:, None].minimum(usual[nearest])).nonzero().T
        links.append(rows[torch.stack([own, nearest[own, rank]]).numpy()])
    parts = components(len(apart), np.hstack(links))
    return parts if len(set(parts[data.trainable].tolist())) >= LEAST_PARTS else apart


def _patterns(data: Dataset, rows: Array) -> torch.Tensor:
    """Return where each image is lighter or darker than its surroundings, less what all of them share."""
    from scipy.ndimage import gaussian_filter

    small = torch.cat([F.adaptive_avg_pool2d(chunk.mean(dim=1), SIDE) for chunk in data.chunks(rows)]).numpy()
    signs = torch.from_numpy(np.sign(small - gaussian_filter(small, (0, BLUR, BLUR)))).flatten(1)
    return F.normalize(signs - signs.mean(dim=0))
