# ladle train recipe=weather.yaml
defaults:
  - override /task: classifier

data:
  dataset: {_target_: weather.Days, count: 600}
  input: [sensors.pressure, sensors.wind]
  label: outcome.sky
  extras: [outcome.rain]
net: {_target_: weather.Forecaster, width: 32}
losses:
  rain: {_target_: torch.nn.MSELoss, args: [rain, outcome.rain], weight: 0.5}
metrics:
  rain_error: {_target_: weather.mean_error, args: [rain, outcome.rain], higher_is_better: false}
ramps:
  rain_weight: {key: losses.rain.weight, start: 0.0, until: 0.3}
optim: {lr: 0.02}
