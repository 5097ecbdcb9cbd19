"""Turn a trained module into the saved model, its scores and its report."""
