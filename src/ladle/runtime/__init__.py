"""Apply a model to raw inputs, with no torch. `ladle export` copies what a bundle needs of this."""
