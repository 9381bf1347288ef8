"""Which photos are copies or neighbours of one another, and which of them cross splits."""
