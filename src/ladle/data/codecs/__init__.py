"""How raw items become arrays: one codec to a modality."""
