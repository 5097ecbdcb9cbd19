"""Find defects from good items alone, by a memory of their features (PatchCore: Roth et al., 2022)."""
