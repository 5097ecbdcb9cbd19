"""What the tasks that predict a label share: the classifier and the regressor."""
