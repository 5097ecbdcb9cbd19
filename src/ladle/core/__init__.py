"""The tasks share these base classes for modules and data, and these optimizers, schedules and seeding."""
