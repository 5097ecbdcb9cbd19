"""The tasks that predict a label, the classifier and the regressor, share this code."""
