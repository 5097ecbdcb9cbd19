# For a task that trains no weights.
name: none
