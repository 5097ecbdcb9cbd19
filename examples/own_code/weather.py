"""A Dataset of nested dicts, a net that takes and returns dicts, and a metric. `weather.yaml` ties them together."""

import torch
from torch import nn


class Days(torch.utils.data.Dataset):
    """Made-up days, whose sky and rainfall follow from the sensors."""

    def __init__(self, count):
        self.readings = torch.randn(count, 7, generator=torch.Generator().manual_seed(0))

    def __len__(self):
        return len(self.readings)

    def __getitem__(self, day):
        pressure, wind = self.readings[day].split([5, 2])
        rain = wind[0] - pressure.mean()
        outcome = {"sky": "wet" if rain > 0 else "dry", "rain": rain.relu()}
        return {"sensors": {"pressure": pressure, "wind": wind}, "outcome": outcome}


class Forecaster(nn.Module):
    def __init__(self, classes, width):  # Ladle fills in `classes`.
        super().__init__()
        self.body = nn.Sequential(nn.Linear(7, width), nn.ReLU())
        self.sky, self.rain = nn.Linear(width, classes), nn.Linear(width, 1)

    def forward(self, inputs):
        features = self.body(torch.cat([inputs["sensors.pressure"], inputs["sensors.wind"]], dim=1))
        return {"logits": self.sky(features), "rain": self.rain(features)[:, 0]}


def mean_error(forecast, measured):
    return (forecast - measured).abs().mean()
