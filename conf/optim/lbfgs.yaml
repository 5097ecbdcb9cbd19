# For the head of a frozen encoder, in a classifier or a regressor. Each step is on all the training items.
name: lbfgs
penalty: auto  # On the squared weights, like 1 / C in scikit-learn. auto picks it by cross-validation.
iterations: 25  # In each step.
