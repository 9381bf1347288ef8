"""The HTTP endpoint: a FastAPI front, and a Ray Serve deployment for each model."""
