# @package _global_
defaults:
  - /loss: mse

task:
  name: autoencoder
  monitor: auto  # Picks the best checkpoint. auto is the loss that is trained on.
  noise: 0.0  # Denoising: the spread of the noise on the input, on the scale of mse.
  beta: 1.0  # A VAE's weight on the KL term.
  kl_warmup: 0.2  # The share of the run over which that weight rises from zero.
  false_alarm_rate: 0.05  # Sets the threshold of `ladle score`.
  fid: false  # Also give a VAE's Inception FID. Needs the extra `fid`.
net:
  code_size: 16
  variational: false
