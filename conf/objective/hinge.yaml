# The hinge loss, with spectral norm on the discriminator. A penalty adds R1.
name: hinge
critic_steps: 1
penalty: 0.0
penalty_every: 8  # Steps. A rarer penalty is that much stronger.
