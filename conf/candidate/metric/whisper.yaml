# @package _global_
# The frozen encoder of Whisper. Only net=hub picks it.
defaults:
  - override /net: hub
  - override /optim: adamw

optim: {lr: 0.0003}  # At a higher rate, the projection forgets what the training identities do not need.
trainer: {max_epochs: 10, min_steps: 150}
net: {name: openai/whisper-base}

candidate:
  at_least: {classes: 2}
  suits: [sounds]
  in_trial: false
