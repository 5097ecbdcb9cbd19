"""What the tasks share: the base modules, optimizers, schedules and seeding."""
