"""Generate new items, by training a generator against a discriminator."""
