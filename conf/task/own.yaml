# @package _global_
# A task from outside Ladle. See docs/extending.md.
task:
  name: own
  _target_: null
  monitor: auto
