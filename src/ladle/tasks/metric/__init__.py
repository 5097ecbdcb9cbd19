"""Learn an embedding that tells identities apart, also ones that it has never seen."""
