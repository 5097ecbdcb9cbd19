"""Plain `nn.Module`s that size themselves to a spec."""
