"""What the tasks share: the base of their modules and of their data, optimizers, schedules and seeding."""
