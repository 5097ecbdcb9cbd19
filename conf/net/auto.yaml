# The run selects among the recipe's candidates.
name: auto
