"""One collection: its catalogue, the indexes derived from it, and their lazy work."""
