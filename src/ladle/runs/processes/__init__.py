"""The processes that Ladle starts: a run's ranks, and a sweep's workers."""
