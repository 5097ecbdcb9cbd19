# @package _global_
# pip install ".[submitit]"
# ladle train -m --config-dir examples/hydra launch=slurm recipe=classifier data.path=photos seed=0,1,2
defaults:
  - override /hydra/launcher: submitit_slurm

trainer: {accelerator: gpu, devices: 2}
hydra:
  launcher:
    gpus_per_node: 2  # One task, which starts a rank on each.
    cpus_per_task: 8
    timeout_min: 240
    max_num_timeout: 3  # So often it is saved and requeued at the time limit.
