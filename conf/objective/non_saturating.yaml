# The non-saturating loss, with an R1 penalty.
name: non_saturating
critic_steps: 1
penalty: 0.6
penalty_every: 8  # Steps. A rarer penalty is that much stronger.
