"""Where files lie beyond a run's folder: in the cache, or in a bucket."""
