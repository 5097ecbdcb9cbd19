"""Source, index, store, batches, augmentation. Imports neither Lightning nor Hydra."""
