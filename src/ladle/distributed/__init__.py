"""Several processes, or ranks, carry out one command, whoever has started them: Ladle, `torchrun` or `srun`.

Rank 0 runs the command as a single process would, and the others wait for work from it (`ranks`). It gives them parts
of a long stage (`sharing`), or has them all train together (`world`).
"""
