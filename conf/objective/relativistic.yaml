# The relativistic pairing loss, with R1 and R2 penalties.
name: relativistic
critic_steps: 1
penalty: 0.6
penalty_every: 4  # Steps. A rarer penalty is that much stronger.
