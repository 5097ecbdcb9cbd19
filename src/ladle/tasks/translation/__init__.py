"""Turn images of one set into the likes of another, and back, with no pairs to learn from."""
