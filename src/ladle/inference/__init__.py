"""The model folder, and applying a model to inputs. Imports neither Lightning nor Hydra."""
