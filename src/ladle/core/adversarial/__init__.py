"""What tasks that train a generator against a critic share."""
