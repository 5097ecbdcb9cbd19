# For a linear head on fixed features, in a classifier or a regressor. It takes no gradient steps.
name: lbfgs
penalty: auto  # On the squared weights, like 1 / C in scikit-learn. auto picks it by cross-validation.
iterations: 200  # The most that the solver takes.
