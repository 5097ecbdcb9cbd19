# ladle train recipe=classifier/finetune data.path=FOLDER
# Its code is src/ladle/tasks/classifier/module.py.
about:
  summary: Your own photos, fine-tuning the whole backbone. Slow without a GPU.

defaults:
  - override /task: classifier
  - override /net: timm
  - override /optim: adamw
  - override /augment: photos

task: {label_smoothing: 0.1}
data: {size: 160, fit: stretch, batch_size: 32}
trainer: {max_epochs: 5, min_steps: 100}
