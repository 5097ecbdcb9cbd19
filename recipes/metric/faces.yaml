# ladle train recipe=metric/faces data.path=FOLDER
# Its code is src/ladle/tasks/metric/module.py.
about:
  summary: Faces in ordinary photos, with a folder for each person or no labels at all. Needs the extra `faces`.

defaults:
  - override /task: metric
  - override /net: onnx
  - override /optim: adamw

task: {monitor: map}
data: {detector: yunet, val_fraction: 0.3, test_fraction: 0.3, batch_size: 256}
net: {embedding_size: auto}
optim: {lr: 0.0003}
trainer: {max_epochs: 10, min_steps: 150}
