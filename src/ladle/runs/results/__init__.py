"""From a trained module to the saved model, its scores and its report."""
