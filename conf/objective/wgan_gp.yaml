# The Wasserstein loss, with a gradient penalty.
name: wgan_gp
critic_steps: 3
penalty: 10.0
penalty_every: 1  # Steps. A rarer penalty is that much stronger.
