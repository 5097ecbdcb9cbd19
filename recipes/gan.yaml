# ladle train recipe=gan data.path=FOLDER
# Its code is src/ladle/tasks/gan/module.py.
about:
  summary: New images, sounds or vectors like your own, by class if they have labels.

defaults:
  - override /task: gan
  - override /net: auto
  - override /schedule: linear

schedule: {warmup: 0.01}

# net=auto takes the first of these files of conf/candidate that suits the data.
candidates:
  gan/projected: {}
  gan/judged_conv: {}
  gan/conv: {}
  gan/sounds: {}
  gan/mlp: {}
