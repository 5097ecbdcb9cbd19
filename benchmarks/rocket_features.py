"""Write the thresholds of net=rocket and its features for some series, for aeon's MiniRocket to be checked against.

python benchmarks/rocket_features.py SERIES.npz OUT.npz
"""

import sys

import numpy as np
import torch

from ladle.data.codecs.series import SeriesCodec
from ladle.nets.encoders.rocket import TIE, Rocket

if __name__ == "__main__":
    series = torch.from_numpy(np.atleast_3d(np.load(sys.argv[1])["x_train"][:50, ...])[..., 0]).float()
    (rocket := Rocket(SeriesCodec(shape=series.shape[1:], channels=1), size=10_000)).fit(series)
    by_dilation = rocket.thresholds.split(list(rocket.dilations.values()))
    thresholds = torch.cat([own.T.flatten() for own in by_dilation]) + TIE
    standardised = ((series - rocket.mean) / rocket.std)[:, None]
    np.savez(sys.argv[2], series=standardised, thresholds=thresholds, shares=rocket.shares(series))
