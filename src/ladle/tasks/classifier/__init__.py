"""Tell classes apart, or give each item its tags."""
