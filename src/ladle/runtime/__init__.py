"""Use a saved model without torch, which takes seconds to import."""
