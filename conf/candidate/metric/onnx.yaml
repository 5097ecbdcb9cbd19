# @package _global_
# A frozen embedding from an ONNX file. Only net=onnx picks it.
defaults:
  - override /net: onnx
  - override /optim: adamw

optim: {lr: 0.0003}  # At a higher rate, the projection forgets what the training identities do not need.
trainer: {max_epochs: 10, min_steps: 150}
net: {embedding_size: auto}
data: {fit: stretch}
augment: {shift: 0.06, rotate: 10.0, scale: 0.1, brightness: 0.2, contrast: 0.2, saturation: 0.2, erase: 0.25}

candidate:
  at_least: {classes: 2}
