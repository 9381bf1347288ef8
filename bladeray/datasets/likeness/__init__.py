"""Which photos of a set are copies or neighbours of one another."""
