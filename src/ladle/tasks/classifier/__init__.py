"""Tell classes apart."""
