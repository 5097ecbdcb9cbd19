"""Which items are in each step, and the loaders that gather them."""
